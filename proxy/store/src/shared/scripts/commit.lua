-- Makes the writes if every record is as expected, and returns this host's new mark. If not, it
-- returns -1 and what the records hold, or -2 if the deadline has passed.
-- KEYS: this host, the indexes, the records.
-- ARGV: the mark that this host knows of, the deadline, the stripe, the commit's number (0 for one
-- that may be repeated), and for each record: the old value, the new one ('=' for none), the index.
local number = tonumber(ARGV[4])
local host = redis.call('HMGET', KEYS[1], 'mark', ARGV[3])
local mark = tonumber(host[1])
if not mark or mark < tonumber(ARGV[1]) then
  return redis.error_reply('ERR it has forgotten what this host wrote')
elseif number > 0 and number <= (tonumber(host[2]) or 0) then
  -- It was made before, and its answer was lost.
  return { mark, {} }
elseif now > tonumber(ARGV[2]) then
  return { -2, {} }
end

local found, holds = {}, true
for i = 1, #KEYS - 4 do
  found[i] = read(KEYS[i + 4])
  holds = holds and found[i] == ARGV[3 * i + 2]
end
if not holds then
  return { -1, found }
end
for i = 1, #KEYS - 4 do
  if ARGV[3 * i + 3] ~= '=' then
    write(KEYS[i + 4], ARGV[3 * i + 3], ARGV[3 * i + 4])
  end
end
if number > 0 then
  mark = math.max(mark + 1, clock[1] * 1000000 + clock[2])
  redis.call('HSET', KEYS[1], 'mark', integer(mark), ARGV[3], ARGV[4])
  redis.call('PEXPIRE', KEYS[1], WEEK)
end
return { mark, {} }
