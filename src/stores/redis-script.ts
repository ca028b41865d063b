/**
 * The one script behind `RedisStore`. A record is a hash of `rev`, `text` and `counts`; `rev` is new with each write.
 *
 * ARGV: the operation, this attempt's id, and then
 *   read
 *   swap  rev, text, counts, ttl   writes if the record is still at `rev`
 *   add   text, deltas, ceilings   adds if the text is the same and no count passes its ceiling
 *
 * Reply: `done`, `stale` or `busy`; the time; then `rev`, `counts` and, unless done, `text`, as they were before.
 *
 * Whoever is told `stale` gets the next turn, and others are told `busy` until it has written or its
 * turn has run out. Without that, the worker nearest to Redis would win every race.
 */
export const SCRIPT = `
local TURN_MS = 250
local op, id = ARGV[1], ARGV[2]
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local rev, text, counts, turn, turnEnds = unpack(redis.call('HMGET', KEYS[1], 'rev', 'text', 'counts', 'turn', 'turnEnds'))
if (rev or text or counts) and not (rev and text and counts) then return redis.error_reply('ERR the record is corrupt') end

local function reply(status)
  return { status, now, rev or '', counts or '', status ~= 'done' and text or '' }
end
local function endTurn()
  redis.call('HDEL', KEYS[1], 'turn', 'turnEnds')
end

if op == 'read' then
  if turn == id then endTurn() end
  return reply('read')
end
-- The client has sent this again after a reconnect.
if op == 'swap' and rev == id then return reply('done') end
if turn and turn ~= id and now < tonumber(turnEnds) and turnEnds - now <= TURN_MS then return reply('busy') end

local written
if op == 'swap' and (rev or '') == ARGV[3] then
  redis.call('HSET', KEYS[1], 'rev', id, 'text', ARGV[4], 'counts', ARGV[5])
  if ARGV[6] == '' then redis.call('PERSIST', KEYS[1]) else redis.call('PEXPIRE', KEYS[1], ARGV[6]) end
  written = true
elseif op == 'add' and text == ARGV[3] then
  local sums, deltas, ceilings = cjson.decode(counts), cjson.decode(ARGV[4]), cjson.decode(ARGV[5])
  written = #sums == #deltas
  for i, delta in ipairs(deltas) do
    written = written and sums[i] >= 0 and (delta == 0 or sums[i] + delta <= ceilings[i])
    if written then sums[i] = string.format('%.16g', sums[i] + delta) end
  end
  if written then redis.call('HSET', KEYS[1], 'rev', id, 'counts', '[' .. table.concat(sums, ',') .. ']') end
end

if written then
  if turn then endTurn() end
  return reply('done')
end
if rev then redis.call('HSET', KEYS[1], 'turn', id, 'turnEnds', now + TURN_MS) end
return reply('stale')
`;
