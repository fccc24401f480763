-- In front of every script. A value is its expiry in 16 hex digits, then the record. '' is none.
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function read(key)
  return redis.call('GET', key) or ''
end

local function write(key, value)
  if value == '' then
    return redis.call('DEL', key)
  end
  local expires = tonumber(string.sub(value, 1, 16), 16)
  if expires > 2 ^ 53 then
    return redis.call('SET', key, value)
  end
  return redis.call('SET', key, value, 'PXAT', string.format('%d', math.max(expires, 1)))
end

