/**
 * The one script behind `RedisStore`. A record is a hash of `text`, `counts`, and `by`: the update that wrote it.
 *
 * ARGV: the operation, this update's id, and then
 *   read
 *   claim                                           takes the turn
 *   swap  text, counts, new text, new counts, ttl   writes if the record is still as given
 *   add   text, deltas, ceilings                    adds if the text is, and no count passes its ceiling
 *
 * Reply: a status, the time, and the counts that were found; with `read` and `turn`, the text too.
 *
 * A write that fails is given the next `turn`, and others are told `busy` until it has written or its
 * turn has run out. Without that, the worker nearest to Redis would win every race.
 */
export const SCRIPT = `
local TURN_MS = 250
local op, id = ARGV[1], ARGV[2]
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local text, counts, by, turn, turnEnds = unpack(redis.call('HMGET', KEYS[1], 'text', 'counts', 'by', 'turn', 'turnEnds'))
if (text or counts or by) and not (text and counts) then return redis.error_reply('ERR the record is corrupt') end

local function reply(status)
  return { status, now, counts or '', (status == 'read' or status == 'turn') and text or '' }
end
local function endTurn()
  redis.call('HDEL', KEYS[1], 'turn', 'turnEnds')
end

if op == 'read' then
  if turn == id then endTurn() end
  return reply('read')
end
-- The client has sent this again after a reconnect.
if by == id then return reply('resent') end
if turn and turn ~= id and now < tonumber(turnEnds) and turnEnds - now <= TURN_MS then return reply('busy') end

local written
if op == 'swap' and (text or '') == ARGV[3] and (counts or '') == ARGV[4] then
  redis.call('HSET', KEYS[1], 'by', id, 'text', ARGV[5], 'counts', ARGV[6])
  if ARGV[7] == '' then redis.call('PERSIST', KEYS[1]) else redis.call('PEXPIRE', KEYS[1], ARGV[7]) end
  written = true
elseif op == 'add' and text == ARGV[3] then
  local sums, deltas, ceilings = cjson.decode(counts), cjson.decode(ARGV[4]), cjson.decode(ARGV[5])
  written = #sums == #deltas
  for i, delta in ipairs(deltas) do
    written = written and sums[i] >= 0 and (delta == 0 or sums[i] + delta <= ceilings[i])
    if written then sums[i] = string.format('%.16g', sums[i] + delta) end
  end
  if written then redis.call('HSET', KEYS[1], 'by', id, 'counts', '[' .. table.concat(sums, ',') .. ']') end
end

if written then
  if turn then endTurn() end
  return reply('done')
end
if text then redis.call('HSET', KEYS[1], 'turn', id, 'turnEnds', now + TURN_MS) end
return reply('turn')
`;
