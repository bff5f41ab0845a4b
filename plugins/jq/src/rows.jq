def cells(quote):
  if type != "array" then error("a row must be an array") end
  | map(
      if type == "string" then quote
      elif type == "null" then ""
      elif type == "array" or type == "object" then error("a row cannot hold an array or an object")
      else tojson end
    );

def swap($from; $to): split($from) | join($to);

def @csv: cells("\"" + swap("\""; "\"\"") + "\"") | join(",");
def @tsv: cells(swap("\\"; "\\\\") | swap("\t"; "\\t") | swap("\n"; "\\n") | swap("\r"; "\\r")) | join("\t");
