// `node:path`. Unlike Node's, the polyfill's `format` adds no dot to an extension that lacks one.

import path from "path-browserify";

const formatAsGiven = path.format;
path.format = (parts) => formatAsGiven({ ...parts, ext: parts.ext?.replace(/^(?=[^.])/, ".") });

export const { basename, delimiter, dirname, extname, format, isAbsolute, join } = path;
export const { normalize, parse, posix, relative, resolve, sep } = path;
export default path;
