-- Runs before each user's script, and takes away all that reaches outside the interpreter.
local open_libs = ...

dofile, loadfile, load, loadstring, newproxy = nil
os = { time = os.time, date = os.date, difftime = os.difftime, clock = os.clock }
-- Standard output carries the worker's replies.
print = function() end

if open_libs then
  string.dump = nil
  -- Argo CD's interpreter formats any value with %s; Lua 5.1 takes only strings and numbers.
  local format, select, tostring, type, unpack = string.format, select, tostring, type, unpack
  string.format = function(pattern, ...)
    local count, values = select("#", ...), { ... }
    for index = 1, count do
      if type(values[index]) ~= "number" then values[index] = tostring(values[index]) end
    end
    return format(pattern, unpack(values, 1, count))
  end
else
  coroutine = nil
end

local loaded = { _G = _G, os = os, table = table, string = string, math = math, coroutine = coroutine }
package = { loaded = loaded }
require = function(name)
  return loaded[name] or error("module '" .. tostring(name) .. "' is not available", 2)
end
