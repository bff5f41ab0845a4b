"""Makes arguments from a tool's schema alone, as a caller would."""

import random
import re

import rstr

# Each character that has a meaning in a URL or a form, but for the delimiters of lists.
TEXT = "a&b=c+d%41#é"
FORMATS = {
    "date": "2027-01-02",
    "date-time": "2027-01-02T03:04:05Z",
    "time": "03:04:05Z",
    "uri": "https://example.com/a?b=c",
    "url": "https://example.com/a?b=c",
    "email": "a@example.com",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
    "byte": "aGk=",
    "base64": "aGk=",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "hostname": "example.com",
}
# Below this depth only what is required is given. Far below it, even that is left out, which ends any recursion.
OPTIONAL_DEPTH = 5


def arguments(schema, is_full):
    """The arguments that are required or, with `is_full`, all of them. A body is always given."""
    required = {*schema.get("required", []), *({"body"} & schema["properties"].keys())}
    return Generator(schema, is_full).value({**schema, "required": required}, 0)


class Generator:
    def __init__(self, root, is_full):
        self.definitions, self.is_full = root.get("$defs", {}), is_full
        self.patterns = rstr.Rstr(random.Random(0))

    def flat(self, schema):
        """The schema with its `$ref`, its `allOf` and the first form of its `anyOf` merged into it."""
        if not isinstance(schema, dict):
            return {}
        merged = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "anyOf")}
        parts = [*schema.get("allOf", []), *schema.get("anyOf", [])[:1]]
        if "$ref" in schema:
            parts.append(self.definitions[schema["$ref"].rsplit("/", 1)[1]])
        for part in map(self.flat, parts):
            required = [*merged.get("required", []), *part.get("required", [])]
            properties = dict(merged.get("properties", {}))
            for name, other in part.get("properties", {}).items():
                properties[name] = {"allOf": [other, properties[name]]} if name in properties else other
            merged = {**part, **merged}
            if required or properties:
                merged |= {"required": required, "properties": properties}
        # What only another form requires is left out, since a document may allow just one form.
        others = {name for form in schema.get("anyOf", [])[1:] for name in form.get("required", [])}
        if unwanted := others - set(merged.get("required", [])):
            merged["properties"] = {
                key: it for key, it in merged.get("properties", {}).items() if key not in unwanted
            }
        return merged

    def value(self, schema, depth):
        schema = self.flat(schema)
        if "const" in schema or "enum" in schema:
            return schema.get("enum", [schema.get("const")])[0]
        kind = schema.get(
            "type", "object" if "properties" in schema else "array" if "items" in schema else "string"
        )
        kind = kind[0] if isinstance(kind, list) else kind
        is_full = self.is_full and depth < OPTIONAL_DEPTH
        if kind == "object":
            return self.object(schema, depth, is_full)
        if kind == "array":
            count = 2 if is_full and not schema.get("uniqueItems") else int(depth < OPTIONAL_DEPTH * 2)
            count = min(max(count, schema.get("minItems", 0)), schema.get("maxItems", 1_000))
            return [self.value(schema.get("items"), depth + 1) for _ in range(count)]
        if kind in ("integer", "number"):
            step = schema.get("multipleOf", 1)
            low = schema.get("minimum", schema.get("exclusiveMinimum", 0) + step)
            number = min(-(-low // step) * step, schema.get("maximum", float("inf")))
            return int(number) if kind == "integer" else number
        return {"boolean": True, "null": None}[kind] if kind != "string" else self.text(schema)

    def object(self, schema, depth, is_full):
        properties, others = schema.get("properties", {}), schema.get("additionalProperties", True)
        names = [it for it in properties if it in schema.get("required", [])]
        names += [it for it in schema.get("required", []) if it not in properties]
        optional = [it for it in properties if it not in names] or ["key"] * (bool(others) and not properties)
        if depth > 4 * OPTIONAL_DEPTH:
            return {}
        # An object in a path or a form cannot be empty, so it gets one member.
        count = (
            len(optional)
            if is_full
            else max(schema.get("minProperties", 0), 0 < depth < OPTIONAL_DEPTH) - len(names)
        )
        names = (names + optional[: max(count, 0)])[: schema.get("maxProperties")]
        return {name: self.value(properties.get(name, others), depth + 1) for name in names}

    def text(self, schema):
        low, high = schema.get("minLength", 1), schema.get("maxLength", 10_000)
        text = FORMATS.get(schema.get("format"), TEXT).ljust(low, "x")[:high]
        if "pattern" not in schema or re.search(schema["pattern"], text):
            return text
        matches = (self.patterns.xeger(schema["pattern"]) for _ in range(1_000))
        return next(it for it in matches if low <= len(it) <= high and it.isprintable())
