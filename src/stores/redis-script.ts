/**
 * The one script behind `RedisStore`. A record is a hash of `text`, `counts`, and `by`: the update that wrote it.
 *
 * ARGV: the operation, this update's id, and then
 *   read
 *   claim                                           takes the turn
 *   swap  text, counts, new text, new counts, ttl   writes if the record is still as given
 *   add   text, [[delta, ceiling], ...]             adds if the text is, and no count passes its ceiling
 *
 * Reply: a status, and as much as the caller needs of the counts that were found, the time and the text.
 *
 * A write that fails is given the next `turn`, and others are told `busy` until it has written or its
 * turn has run out. Without that, the worker nearest to Redis would win every race.
 */
export const SCRIPT = `
local TURN_MS = 250
local function clock()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
local op, id = ARGV[1], ARGV[2]
local text, counts, by, turn, turnEnds = unpack(redis.call('HMGET', KEYS[1], 'text', 'counts', 'by', 'turn', 'turnEnds'))
if (text or counts or by) and not (text and counts) then return redis.error_reply('ERR the record is corrupt') end
-- The client has sent this again after a reconnect.
if by == id then return { 'resent' } end

local now
if op ~= 'add' or turn then now = clock() end
if op == 'read' then
  if turn == id then redis.call('HDEL', KEYS[1], 'turn', 'turnEnds') end
  return { 'read', counts or '', now, text or '' }
end
if turn and turn ~= id and now < tonumber(turnEnds) and turnEnds - now <= TURN_MS then
  return { 'busy', counts or '', now, text or '' }
end

local written
if op == 'swap' and (text or '') == ARGV[3] and (counts or '') == ARGV[4] then
  redis.call('HSET', KEYS[1], 'by', id, 'text', ARGV[5], 'counts', ARGV[6])
  if ARGV[7] == '' then redis.call('PERSIST', KEYS[1]) else redis.call('PEXPIRE', KEYS[1], ARGV[7]) end
  written = true
elseif op == 'add' and text == ARGV[3] then
  local sums, terms = cjson.decode(counts), cjson.decode(ARGV[4])
  written = #sums == #terms
  for i, term in ipairs(terms) do
    written = written and sums[i] >= 0 and (term[1] == 0 or sums[i] + term[1] <= term[2])
    if written then sums[i] = string.format('%.16g', sums[i] + term[1]) end
  end
  if written then redis.call('HSET', KEYS[1], 'by', id, 'counts', '[' .. table.concat(sums, ',') .. ']') end
end

if written then
  if turn then redis.call('HDEL', KEYS[1], 'turn', 'turnEnds') end
  return { 'done', counts or '', now }
end
now = now or clock()
if text then redis.call('HSET', KEYS[1], 'turn', id, 'turnEnds', now + TURN_MS) end
return { 'turn', counts or '', now, text or '' }
`;
