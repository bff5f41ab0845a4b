"""What runs only inside a component, on the bindings that componentize-py makes during a build.

The bindings trap on a value of the wrong type, so whatever comes from an author is coerced first.
"""
