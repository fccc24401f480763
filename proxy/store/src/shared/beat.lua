-- Says that a host is alive, and agrees on the fingerprint key: the oldest wins.
-- KEYS: hosts, key. ARGV: host, channel, the key's age ('' if new), its secret.
local before = tonumber(redis.call('HGET', KEYS[1], ARGV[1]) or 0)
redis.call('HSET', KEYS[1], ARGV[1], string.format('%d', now))

local kept = read(KEYS[2])
local offered = (ARGV[3] == '' and string.format('%016x', now) or ARGV[3]) .. ARGV[4]
local is_older = ARGV[3] ~= '' and kept ~= ''
  and tonumber(ARGV[3], 16) < tonumber(string.sub(kept, 1, 16), 16)
if kept == '' or is_older then
  redis.call('SET', KEYS[2], offered)
end

local hosts, all = {}, redis.call('HGETALL', KEYS[1])
for i = 1, #all, 2 do
  if now - all[i + 1] > 7 * 24 * 3600 * 1000 then
    redis.call('HDEL', KEYS[1], all[i])
  else
    hosts[#hosts + 1] = { tonumber(all[i]), tonumber(all[i + 1]) }
  end
end
redis.call('PUBLISH', ARGV[2], '')
return { now, before, kept == '' and 1 or 0, read(KEYS[2]), hosts }
