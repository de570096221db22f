# Gives "valid" and then each name and value, or else what is wrong.
# A string is itself, null is empty, and anything else is its JSON. jq keeps every digit of a number.
def problem:
  if .key | test("\\A[A-Za-z_][A-Za-z0-9_]*\\z") | not then
    "use ASCII letters, digits and underscores, and do not start with a digit"
  elif .value | type == "string" and contains("\u0000") then
    "its value has a NUL character"
  else
    empty
  end;

to_entries
| first(.[] | "\(.key[:100] | tojson) cannot be a variable in Bash: \(problem)")
  // ("valid", (.[] | .key, (.value | if . == null then "" else tostring end)))
