//! Generates the functions that stand between a preview 1 command and the adapter. Each copies what a call points to
//! into the adapter's memory, makes the call, and copies the results back. They run as guest code, on the guest's fuel.

use wasm_encoder::{BlockType, Function, InstructionSink, MemArg, ValType};

use super::Command;
use super::signatures::{self, Kind, Parameter, Signature};

// The first page of the adapter's memory is the wrappers' own.
/// The address and the size of the region that buffers are copied to. Both are 0 until the first call.
const REGION: u64 = 0;
const REGION_SIZE: u64 = 4;
/// The one buffer that a read or a write is given, as an address and a length.
const IOVEC: i32 = 8;
/// Each parameter has a slot for a result of a fixed size.
const SLOT_SIZE: i32 = 64;

const PAGE_BITS: i32 = 16;
const ALIGNMENT: i32 = 8;
/// A read may return less than was asked for, so a large buffer need not be mirrored whole.
const MAX_READ: i32 = 1 << 20;
const ENOTSUP: i32 = 58;

pub(super) struct Wrappers {
    /// What the rewritten module imports: each function once.
    pub imports: Vec<&'static Signature>,
    program_memory: u32,
    adapter_memory: u32,
    /// The index of the function that [`reserve`](Self::reserve) generates.
    reserve: u32,
}

/// The locals of one buffer: its address in the program's memory, that in the adapter's, and its length.
#[derive(Clone, Copy)]
struct Buffer {
    parameter: Parameter,
    index: u32,
    original: u32,
    copy: u32,
    length: u32,
}

fn slot(index: u32) -> i32 {
    (index as i32 + 1) * SLOT_SIZE
}

fn word(memory_index: u32, offset: u64) -> MemArg {
    MemArg { offset, align: 2, memory_index }
}

impl Wrappers {
    pub fn new(command: &Command) -> Self {
        let is_needed = |signature: &&Signature| {
            let needs =
                |it: &&Signature| it.name == signature.name || it.kind == Kind::Strings(signature.name);
            signature.kind != Kind::Unsupported && command.imports.iter().any(needs)
        };
        let imports = Vec::from_iter(signatures::ALL.iter().filter(is_needed));
        let reserve = command.functions.saturating_add((imports.len() + command.imports.len()) as u32);
        Self { imports, program_memory: command.memory, adapter_memory: command.memories, reserve }
    }

    fn import(&self, name: &str) -> u32 {
        self.imports.iter().take_while(|it| it.name != name).count() as u32
    }

    pub fn wrapper(&self, signature: &Signature) -> Function {
        let mut function = Function::new([(3 * signature.parameters.len() as u32 + 1, ValType::I32)]);
        let code = &mut function.instructions();
        match signature.kind {
            Kind::Plain => self.copy_around_call(code, signature),
            Kind::Strings(sizes) => self.copy_strings(code, signature.name, sizes),
            Kind::Exit => {
                // An exit code has 8 bits. A failure whose low bits are 0, such as 256, must not become a success.
                code.local_get(0).i32_const(0xff).i32_and().local_tee(1);
                code.local_get(0)
                    .i32_const(0)
                    .i32_ne()
                    .local_get(1)
                    .select()
                    .call(self.import(signature.name));
            }
            Kind::Unsupported => _ = code.i32_const(ENOTSUP),
        }
        code.end();
        function
    }

    /// Generates `reserve(size) -> address`. A region that is too small is left behind for one of twice the size.
    pub fn reserve(&self) -> Function {
        let (mut function, memory) = (Function::new([]), self.adapter_memory);
        let code = &mut function.instructions();
        code.local_get(0).i32_const(0).i32_load(word(memory, REGION_SIZE)).i32_ge_u().if_(BlockType::Empty);
        // The parameter now counts pages.
        code.local_get(0).i32_const(0).i32_load(word(memory, REGION_SIZE)).i32_add();
        code.i32_const(PAGE_BITS).i32_shr_u().i32_const(1).i32_add().local_set(0);
        code.i32_const(0).local_get(0).memory_grow(memory).i32_const(PAGE_BITS).i32_shl();
        code.i32_store(word(memory, REGION));
        code.i32_const(0).local_get(0).i32_const(PAGE_BITS).i32_shl().i32_store(word(memory, REGION_SIZE));
        code.end().i32_const(0).i32_load(word(memory, REGION)).end();
        function
    }

    fn copy_around_call(&self, code: &mut InstructionSink, signature: &Signature) {
        let (program, adapter) = (self.program_memory, self.adapter_memory);
        let count = signature.parameters.len() as u32;
        let parameters = || (0..count).zip(signature.parameters.iter().copied());
        let buffer = |(index, parameter)| {
            let first = count + 1 + 3 * index;
            let is_buffer = !matches!(parameter, Parameter::I32 | Parameter::I64 | Parameter::Out(_));
            is_buffer.then_some(Buffer {
                parameter,
                index,
                original: first,
                copy: first + 1,
                length: first + 2,
            })
        };
        let (buffers, spare) = (Vec::from_iter(parameters().filter_map(buffer)), count);
        buffers.iter().for_each(|buffer| self.locate(code, *buffer));
        if !buffers.is_empty() {
            code.i32_const(ALIGNMENT * buffers.len() as i32);
            for buffer in &buffers {
                code.local_get(buffer.length).i32_add();
            }
            code.call(self.reserve).local_set(spare);
        }
        for &Buffer { parameter, index, original, copy, length } in &buffers {
            code.local_get(spare).local_tee(copy).local_get(length).i32_add();
            code.i32_const(ALIGNMENT - 1).i32_add().i32_const(-ALIGNMENT).i32_and().local_set(spare);
            if parameter != Parameter::ReadInto {
                code.local_get(copy).local_get(original).local_get(length).memory_copy(adapter, program);
            }
            if matches!(parameter, Parameter::ReadInto | Parameter::WriteFrom) {
                code.i32_const(IOVEC).local_get(copy).i32_store(word(adapter, 0));
                code.i32_const(IOVEC).local_get(length).i32_store(word(adapter, 4));
                code.i32_const(IOVEC).local_set(index).i32_const(1).local_set(index + 1);
            } else {
                code.local_get(copy).local_set(index);
            }
        }
        for (index, parameter) in parameters() {
            match parameter {
                Parameter::Out(_) => code.i32_const(slot(index)),
                _ => code.local_get(index),
            };
        }
        // A call that fails has no results.
        code.call(self.import(signature.name)).local_tee(spare).i32_eqz().if_(BlockType::Empty);
        for Buffer { parameter, original, copy, length, .. } in buffers {
            if parameter == Parameter::ReadInto {
                code.i32_const(slot(count - 1)).i32_load(word(adapter, 0)).local_set(length);
            }
            if matches!(parameter, Parameter::ReadInto | Parameter::Counted(..)) {
                code.local_get(original).local_get(copy).local_get(length).memory_copy(program, adapter);
            }
        }
        for (index, parameter) in parameters() {
            if let Parameter::Out(size) = parameter {
                code.local_get(index)
                    .i32_const(slot(index))
                    .i32_const(size as i32)
                    .memory_copy(program, adapter);
            }
        }
        code.end().local_get(spare);
    }

    /// Sets a buffer's `original` and `length`. Of a list, only the first that is not empty is used, as in the adapter.
    fn locate(&self, code: &mut InstructionSink, Buffer { parameter, index, original, length, .. }: Buffer) {
        let (size, counter) = match parameter {
            Parameter::Counted(size, counter) => (size, counter),
            _ => (1, index + 1),
        };
        if !matches!(parameter, Parameter::ReadInto | Parameter::WriteFrom) {
            code.local_get(counter).i32_const(size as i32).i32_mul().local_set(length);
            code.local_get(index).local_set(original);
            return;
        }
        code.block(BlockType::Empty).loop_(BlockType::Empty).local_get(counter).i32_eqz().br_if(1);
        code.local_get(index).i32_load(word(self.program_memory, 0)).local_set(original);
        code.local_get(index).i32_load(word(self.program_memory, 4)).local_tee(length).br_if(1);
        code.local_get(index).i32_const(8).i32_add().local_set(index);
        code.local_get(counter).i32_const(1).i32_sub().local_set(counter).br(0).end().end();
        if parameter == Parameter::ReadInto {
            code.local_get(length).i32_const(MAX_READ).local_get(length).i32_const(MAX_READ).i32_lt_u();
            code.select().local_set(length);
        }
    }

    /// Copies the arguments or the environment, and rebases the pointers to each string.
    fn copy_strings(&self, code: &mut InstructionSink, name: &str, sizes: &str) {
        let (program, adapter) = (self.program_memory, self.adapter_memory);
        let [pointers, strings, errno, pointer_bytes, string_bytes, pointers_copy, strings_copy] =
            std::array::from_fn(|index| index as u32);
        code.block(BlockType::Empty);
        code.i32_const(slot(0)).i32_const(slot(1)).call(self.import(sizes)).local_tee(errno).br_if(0);
        code.i32_const(slot(0)).i32_load(word(adapter, 0)).i32_const(4).i32_mul().local_tee(pointer_bytes);
        code.i32_const(slot(1)).i32_load(word(adapter, 0)).local_tee(string_bytes).i32_add();
        code.call(self.reserve).local_tee(pointers_copy);
        code.local_get(pointers_copy).local_get(pointer_bytes).i32_add().local_tee(strings_copy);
        code.call(self.import(name)).local_tee(errno).br_if(0);
        code.local_get(strings).local_get(strings_copy).local_get(string_bytes).memory_copy(program, adapter);
        code.loop_(BlockType::Empty).local_get(pointer_bytes).i32_eqz().br_if(1);
        code.local_get(pointer_bytes)
            .i32_const(4)
            .i32_sub()
            .local_tee(pointer_bytes)
            .local_get(pointers)
            .i32_add();
        code.local_get(pointers_copy).local_get(pointer_bytes).i32_add().i32_load(word(adapter, 0));
        code.local_get(strings_copy).i32_sub().local_get(strings).i32_add().i32_store(word(program, 0));
        code.br(0).end().end().local_get(errno);
    }
}
