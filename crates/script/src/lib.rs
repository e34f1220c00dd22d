//! Users' Lua, jq and Jsonnet, in a worker process that can be killed.
