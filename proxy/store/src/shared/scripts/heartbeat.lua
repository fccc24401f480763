-- Notes that a host is alive, and returns the time, the fingerprint key and all hosts.
-- KEYS: hosts, key. ARGV: the host, when it last found its records there, its key.
redis.call('HSET', KEYS[1], ARGV[1], integer(now) .. ' ' .. ARGV[2])

-- A key is when it was first shared, and then its secret. The older of two holds, so a new host
-- that is first into an emptied Redis does not void the locks of the others.
local key, offered = read(KEYS[2]), ARGV[3]
local is_new = #offered == 32
if key == '' or not is_new and hex(offered, 1) < hex(key, 1) then
  key = is_new and string.format('%016x', now) .. offered or offered
  redis.call('SET', KEYS[2], key)
end

local hosts, all = {}, redis.call('HGETALL', KEYS[1])
for i = 1, #all, 2 do
  local alive, synced = string.match(all[i + 1], '(%d+) (%d+)')
  if not alive or now - alive > 3600 * 1000 then
    redis.call('HDEL', KEYS[1], all[i])
  else
    hosts[#hosts + 1] = { all[i], alive, synced }
  end
end
return { now, key, hosts }
