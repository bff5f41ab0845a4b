# The builtins that are simplest in jq itself. Each starts a line with `def`, and is parsed only if it is used.

def first: .[0];
def last: .[-1];
def with_entries(f): to_entries | map(f) | from_entries;
def map_values(f): .[] |= f;
def del(f): delpaths([path(f)]);
def any: any(.[]; .);
def all: all(.[]; .);
def any(f): any(.[]; f);
def all(f): all(.[]; f);
def abs: if . < 0 then -. end;
def in(container): . as $key | container | has($key);
def inside(whole): . as $part | whole | contains($part);
def index($wanted): indices($wanted)[0];
def rindex($wanted): indices($wanted)[-1];
def trimstr($edge): ltrimstr($edge) | rtrimstr($edge);

# Selecting by type.
def values: select(. != null);
def nulls: select(. == null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: select(. >= []);
def scalars: select(. < []);
def finites: select(isfinite);
def normals: select(isnormal);

# Regular expressions. A lone argument is a pattern, or an array of a pattern and its flags.
def test($regex):
  if $regex | type == "string" then test($regex; null)
  else _regex($regex) as [$re, $flags] | test($re; $flags) end;
def match(re; flags): _matches(re; flags)[];
def match($regex): _regex($regex) as [$re, $flags] | match($re; $flags);
def capture(re; flags): _captures(re; flags)[];
def capture($regex): _regex($regex) as [$re, $flags] | capture($re; $flags);
def _regex($regex):
  $regex
  | if type == "string" then [.]
    elif type != "array" or . == [] then error("\(type) not a string or array") end;
def scan($re; $flags): _scans($re; "g" + $flags)[];
def scan($re): _scans($re; "g")[];
def split($re; $flags): _split($re; $flags + "g");
def splits(re; flags): split(re; flags)[];
def splits(re): _split(re; "g")[];
def sub(re; replacement): sub(re; replacement; null);
def gsub(re; replacement): sub(re; replacement; "g");
def gsub(re; replacement; flags): sub(re; replacement; flags + "g");

# Dates.
def todate: strftime("%FT%TZ");
def todateiso8601: todate;
def fromdate: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def fromdateiso8601: fromdate;

# Loops. Each calls itself last, and so needs no stack.
def until(done; step): if done then . else step | until(done; step) end;
def while(holds; step): select(holds) | ., (step | while(holds; step));
def repeat(f): f, repeat(f);
def recurse(children): ., (children | recurse(children));
def recurse(children; holds): recurse(children | select(holds));
def range($start; $stop; $step):
  select($step != 0) | $start | while(if $step > 0 then . < $stop else . > $stop end; . + $step);
def isempty(f): all(f; false);
def nth($position): .[$position];
def nth($position; f):
  if $position >= 0 then first(skip($position; f)) else error("nth doesn't support negative indices") end;

# Whole trees.
def paths: path(.[]? | ..);
def paths(wanted): path(.. | select(wanted)) | select(. != []);
def pick(parts): . as $whole | reduce path(parts) as $path (null; setpath($path; $whole | getpath($path)));
def walk(f): if type == "array" then map(walk(f)) elif type == "object" then .[] |= walk(f) end | f;
def tostream:
  def events($path):
    if . >= [] and length > 0 then
      keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + $keys[-1:]]
    else [$path, .] end;
  events([]);
def fromstream(events):
  foreach events as $event ({};
    if .done then {} end
    | if $event | length == 2 then setpath(["value"] + $event[0]; $event[1]) end
    | .done = ($event[0] | length) == (if $event | length == 2 then 0 else 1 end);
    select(.done).value);
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

# Tables.
def transpose: [range(map(length) | max // 0) as $column | map(.[$column])];
def combinations: if length == 0 then [] else .[0][] as $head | .[1:] | combinations | [$head] + . end;
def combinations(count): [range(count) as $_ | .] | combinations;
def IN(candidates): . as $wanted | any(candidates; . == $wanted);
def IN(wanted; candidates): any(wanted == candidates; .);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($table; rows; key): rows | [., $table[key]];
def JOIN($table; rows; key; combine): JOIN($table; rows; key) | combine;
def JOIN($table; key): [JOIN($table; .[]; key)];

def fma(a; b; c): c as $c | b as $b | a | _fma($b; $c);
def have_decnum: true;
def have_literal_numbers: true;

# There is one input, and nobody reads the messages that jq writes beside its results.
def input: error("break");
def inputs: empty;
def debug: .;
def debug(messages): (messages | empty), .;
def stderr: .;
