-- Writes each record unless a later version is there.
-- KEYS: this host, the indexes, the records. ARGV: for each record its value and its index.
for i = 1, #KEYS - 4 do
  local held, value = read(KEYS[i + 4]), ARGV[2 * i - 1]
  if held == '' or hex(held, 17) < hex(value, 17) then
    write(KEYS[i + 4], value, ARGV[2 * i])
  end
end
