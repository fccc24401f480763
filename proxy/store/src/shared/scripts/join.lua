-- Returns the mark of the last commit from this state folder that Redis still has, or 0.
-- KEYS: this run of the host, and the run before.
local mark = redis.call('HGET', KEYS[1], 'mark') or redis.call('HGET', KEYS[2], 'mark') or '0'
redis.call('HSET', KEYS[1], 'mark', mark)
redis.call('PEXPIRE', KEYS[1], WEEK)
return mark
