-- Applies the writes if every read still holds, and returns nothing. Or else returns what was read.
-- KEYS: hosts, the reads, the writes. ARGV: one for each key, then deadline, reads, channel, news.
local deadline, reads, channel, news = unpack(ARGV, #KEYS + 1)
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then
  return redis.error_reply('ERR it has been emptied')
end
-- Its sender has given up, and gone on without Redis.
if now > tonumber(deadline) then
  return redis.error_reply('ERR it answered too late')
end

local found, holds = {}, true
for i = 2, reads + 1 do
  found[i - 1] = read(KEYS[i])
  holds = holds and found[i - 1] == ARGV[i]
end
if not holds then
  return found
end
for i = reads + 2, #KEYS do
  write(KEYS[i], ARGV[i])
end
if #KEYS > reads + 1 then
  redis.call('PUBLISH', channel, news)
end
return {}
