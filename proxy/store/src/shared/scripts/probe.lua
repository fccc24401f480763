-- Uses each command that Outwarden does, so that a missing permission shows at the start.
-- KEYS: a string, a hash and a sorted set, all of which end up empty.
redis.call('GET', KEYS[1])
redis.call('SET', KEYS[1], '', 'PXAT', 1)
redis.call('HSET', KEYS[2], 'a', '')
redis.call('PEXPIRE', KEYS[2], 1000)
redis.call('HGET', KEYS[2], 'a')
redis.call('HMGET', KEYS[2], 'a')
redis.call('HGETALL', KEYS[2])
redis.call('HDEL', KEYS[2], 'a')
redis.call('ZADD', KEYS[3], 0, 'a')
redis.call('ZREM', KEYS[3], 'a')
redis.call('ZRANGE', KEYS[3], 0, 0)
redis.call('ZREMRANGEBYRANK', KEYS[3], 0, -1)
