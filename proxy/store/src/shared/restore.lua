-- Writes one record, unless somebody else has. Returns what Redis then holds.
-- KEYS: the record. ARGV: channel, news, value, then the values that it may replace.
local found = read(KEYS[1])
local may = found == ''
for i = 4, #ARGV do
  may = may or found == ARGV[i]
end
if not may then
  return found
end
if ARGV[3] == '' then
  -- Long expired, but in the way of a host that would put the removed record back.
  redis.call('SET', KEYS[1], string.rep('0', 16), 'EX', 600)
else
  write(KEYS[1], ARGV[3])
end
redis.call('PUBLISH', ARGV[1], ARGV[2])
return ARGV[3]
