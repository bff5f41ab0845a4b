"""Has openapi-core say whether a recorded request is true to its document, and carries the arguments given.

openapi-core cannot read nested values in a form or a query, which Stripe and Twilio take, or text in a multipart body.
For those, qs-codec and Python's `email` read the request. What they find must equal the arguments, and openapi-core then checks them as JSON against the same schemas.
"""

import email
import json
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import qs_codec
from jsonschema_path import SchemaPath
from openapi_core import V30RequestUnmarshaller, V31RequestUnmarshaller
from openapi_core.testing import MockRequest

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
FORM, MULTIPART, JSON = "application/x-www-form-urlencoded", "multipart/form-data", "application/json"
BRACKETS = qs_codec.DecodeOptions(depth=20, parameter_limit=100_000)


class AnyFormat(dict):
    """Makes openapi-core return a value of any `format` as it is. It still checks the formats that it knows."""

    def __contains__(self, name):
        return True

    def __missing__(self, name):
        return lambda value: value


def operations(document):
    """The path and the method of each operation."""
    items = document.get("paths", {}).items()
    return [(path, method) for path, item in items for method in METHODS if method in follow(document, item)]


def follow(document, node):
    while "$ref" in node:
        tokens, node = unquote(node["$ref"]).split("/")[1:], document
        for token in tokens:
            node = node[int(token) if isinstance(node, list) else token.replace("~1", "/").replace("~0", "~")]
    return node


def is_written_as(value, found):
    """Whether what was decoded from a form or a query stands for `value`."""
    if isinstance(found, str) and found == (value if isinstance(value, str) else json.dumps(value)):
        return True
    if isinstance(value, list) and isinstance(found, list):
        return len(value) == len(found) and all(map(is_written_as, value, found))
    if isinstance(value, dict) and isinstance(found, dict):
        names = {name for name, member in value.items() if not is_empty(member)}
        return names <= found.keys() <= value.keys() and all(
            is_written_as(value[it], found[it]) for it in found
        )
    if isinstance(found, str) and isinstance(value, dict | list) and found.startswith(("{", "[")):
        return json.loads(found) == value
    if isinstance(value, list) and len(value) == 1:
        return is_written_as(value[0], found)
    return found is None and is_empty(value)


def is_empty(value):
    members = value.values() if isinstance(value, dict) else value
    return all(map(is_empty, members)) if isinstance(value, dict | list) else value is None


def problems(document, path, method, arguments, request):
    """What is wrong with a request, as a list of texts."""
    item = follow(document, document["paths"][path])
    operation = {**item[method], "security": [], "servers": [{"url": "http://api"}]}
    listed = [follow(document, it) for it in item.get("parameters", []) + operation.get("parameters", [])]
    parameters = {(it["name"], it["in"]): it for it in listed}
    url, body, content_type = urlsplit(request.target), request.body, request.headers.get("content-type", "")
    query, found = parse_qsl(url.query, keep_blank_values=True), []

    for (name, location), parameter in parameters.items():
        # openapi-core refuses a parameter that shares its schema with a read-only property.
        schema = follow(document, parameter.get("schema", {}))
        if schema.get("readOnly"):
            parameters[name, location] = {**parameter, "schema": {**schema, "readOnly": False}}
        if parameter.get("style") == "deepObject":
            if not is_written_as(arguments.get(name), qs_codec.decode(url.query, BRACKETS).get(name)):
                found.append(f"the query does not carry {name}")
            query = [it for it in query if it[0].split("[")[0] != name]
            query += [(name, json.dumps(arguments[name]))] if name in arguments else []
            content = {JSON: {"schema": parameter["schema"]}}
            parameters[name, location] = {
                "name": name,
                "in": location,
                "content": content,
                "required": parameter.get("required", False),
            }
    if content_type.startswith(MULTIPART):
        head = f"Content-Type: {content_type}\r\n\r\n".encode()
        parts = email.message_from_bytes(head + body).get_payload() if arguments["body"] else []
        pairs = [
            (it.get_param("name", header="content-disposition"), it.get_payload(decode=True)) for it in parts
        ]
        body = urlencode(pairs).encode()
    if content_type == FORM or content_type.startswith(MULTIPART):
        if not is_written_as(arguments["body"], qs_codec.decode(body.decode(), BRACKETS)):
            found.append("the form does not carry the body")
        media = follow(document, operation["requestBody"])["content"][content_type.split(";")[0]]
        is_nested = "encoding" in media or any(
            isinstance(it, dict | list) for it in arguments["body"].values()
        )
        if is_nested or content_type != FORM or not body:
            operation["requestBody"] = {"content": {JSON: {"schema": media["schema"]}}}
            body, content_type = json.dumps(arguments["body"]).encode(), JSON
    elif content_type.endswith("json") and json.loads(body) != arguments["body"]:
        found.append("the JSON is not the body")

    # With one operation in the document, no other path can match.
    operation["parameters"] = list(parameters.values())
    narrowed = {**document, "paths": {path: {method: operation}}}
    reader = V31RequestUnmarshaller if document["openapi"].startswith("3.1") else V30RequestUnmarshaller
    cookies = [it.split("=", 1) for it in request.headers.get("cookie", "").split("; ") if it]
    mock = MockRequest(
        "http://api",
        request.method,
        unquote(url.path.replace("%2F", "%252F")),
        args=query,
        headers=request.headers,
        cookies=[(name, unquote(value)) for name, value in cookies],
        data=body,
        content_type=content_type,
    )
    result = reader(SchemaPath.from_dict(narrowed), extra_format_unmarshallers=AnyFormat()).unmarshal(mock)
    found += [f"{error}: {error.__cause__}"[:600] for error in result.errors]
    return found or lost(parameters, arguments, result.parameters)


def lost(parameters, arguments, read):
    """The parameters that openapi-core did not read as they were given."""
    found = []
    for name, location in parameters:
        given, value = arguments.get(name), getattr(read, location).get(name)
        if location == "path" and isinstance(value, str):
            value = value.replace("%2F", "/")
        # openapi-core finds the members of an object only by the names in its `properties`.
        if name in arguments and not is_empty(given) and not isinstance(given, dict) and value != given:
            found.append(f"{name} was {given!r}, and was read as {value!r}")
    return found
