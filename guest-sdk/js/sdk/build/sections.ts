// Moves a snapshot into a component that was made of another snapshot of the same engine.

const HEADER_LENGTH = 8;
const CORE_MODULE = 1;
/** The sections of a core module in which two snapshots differ: memories, globals, data and its count. */
const STATE = [5, 6, 11, 12];

interface Section {
  id: number;
  content: Uint8Array;
}

export function withSnapshot(component: Uint8Array, snapshot: Uint8Array): Uint8Array {
  const state = sectionsOf(snapshot).filter(({ id }) => STATE.includes(id));
  // The other modules are small adapters.
  const isEngine = ({ id, content }: Section) => id === CORE_MODULE && content.length > component.length / 2;
  return rewrite(component, (outer) =>
    isEngine(outer)
      ? rewrite(outer.content, (inner) => (state.find(({ id }) => id === inner.id) ?? inner).content)
      : outer.content,
  );
}

function rewrite(binary: Uint8Array, contentOf: (section: Section) => Uint8Array): Uint8Array {
  const pieces = sectionsOf(binary).flatMap((section) => {
    const content = contentOf(section);
    return [Uint8Array.of(section.id, ...leb128(content.length)), content];
  });
  return Buffer.concat([binary.subarray(0, HEADER_LENGTH), ...pieces]);
}

function sectionsOf(binary: Uint8Array): Section[] {
  const sections: Section[] = [];
  let offset = HEADER_LENGTH;
  const next = () => binary[offset++] ?? 0;
  while (offset < binary.length) {
    const id = next();
    let length = 0;
    for (let shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
      byte = next();
      length |= (byte & 0x7f) << shift;
    }
    sections.push({ id, content: binary.subarray(offset, offset + length) });
    offset += length;
  }
  return sections;
}

function leb128(value: number): number[] {
  return value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...leb128(value >>> 7)];
}
