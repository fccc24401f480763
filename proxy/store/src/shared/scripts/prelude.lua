-- In front of every script. All keys of one call have the same hash tag.
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local WEEK = 7 * 24 * 3600 * 1000

-- Lua would write a large number with an exponent.
local function integer(number)
  return string.format('%d', number)
end

-- A value is its expiry and its stamp, in 16 hex digits each, and then the record. '' is none.
local function read(key)
  return redis.call('GET', key) or ''
end

local function hex(value, at)
  return tonumber(string.sub(value, at, at + 15), 16) or 0
end

-- KEYS 2 to 4 are the indexes. `index` is the record's place there, negative to remove it, or 0.
local function write(key, value, index)
  local expires, name = hex(value, 1), string.sub(key, -65)
  if expires > 2 ^ 53 then
    redis.call('SET', key, value)
  else
    redis.call('SET', key, value, 'PXAT', integer(math.max(expires, 1)))
  end
  index = tonumber(index)
  if index < 0 then
    redis.call('ZREM', KEYS[-index], name)
  elseif index > 0 and redis.call('ZADD', KEYS[index], expires, name) == 1 then
    redis.call('ZREMRANGEBYRANK', KEYS[index], 0, -1025)
  end
end

