# Builtins that jaq lacks, or that give another answer there than in jq.

# Every path means the input as it was. jaq deletes one after another, so later indices slip.
def delpaths($paths):
  # A path into an array, with its slices and negative indices turned into plain ones.
  def plain($positions):
    $positions[.[0]] as $found
    | if $found == null then empty
      elif $found | isnumber then [$found] + .[1:]
      elif length == 1 then $found[] | [.]
      else .[1:] | plain($found) end;
  def without($paths):
    (if isarray then [range(length)] as $positions | [$paths[] | plain($positions)] else $paths end)
      as $paths
    | (reduce ($paths[] | select(length == 1)) as [$key] ({}; .[$key] = true)) as $gone
    | reduce ($paths | group_by(.[0])[] | select($gone[.[0][0]] | not)) as $inner (.;
        $inner[0][0] as $key | if .[$key] != null then .[$key] |= without($inner | map(.[1:])) end)
    | if $gone == {} or . == null then .
      elif isarray then [key_values[] | select($gone[.[0]] | not) | .[1]]
      else reduce (key_values[] | select($gone[.[0]] | not)) as [$key, $value] ({}; .[$key] = $value) end;
  if $paths | any(. == []) then null else without($paths) end;
def del(f): delpaths([path(f)]);

# It makes the objects and arrays that are missing on the way.
def setpath($path; $value):
  if $path == [] then $value
  else
    $path[0] as $key
    | if . == null then (if $key | isstring then {} else [] end) end
    | if isarray and ($key | isnumber) and $key >= length then . + [range(length; $key + 1) | null] end
    | .[$key] |= setpath($path[1:]; $value)
  end;
def pick(f): reduce path_value(f) as [$path, $value] (null; setpath($path; $value));
def leaf_paths: paths(scalars);

def from_entries:
  reduce .[] as $entry ({};
    first(($entry | .key, .k, .name, .Name, .Key, .K | values), null) as $key
    | .[$key | tostring] = first(($entry | .value, .v, .Value | values), null));
def with_entries(f): to_entries | map(f) | from_entries;

def jaq_join($separator): join($separator);
def join($separator): map(if . == null then "" end) | if . == [] then "" else jaq_join($separator) end;
def ltrimstr($start): if isstring and ($start | isstring) and startswith($start) then .[($start | length):] end;
def rtrimstr($end_): if isstring and ($end_ | isstring) and endswith($end_) then .[:length - ($end_ | length)] end;

def IN(candidates): . as $wanted | any(candidates; . == $wanted);
def IN(wanted; candidates): any(wanted as $one | candidates | . == $one; .);
def INDEX(rows; key): reduce (rows | [(key | tostring), .]) as [$key, $row] ({}; .[$key] = $row);
def INDEX(key): INDEX(.[]; key);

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
