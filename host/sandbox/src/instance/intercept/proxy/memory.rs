//! The proxy's only core module: a memory for the values of one call, and an allocator that frees them all at once.

use wasm_encoder::ValType::I32;
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, ExportKind, ExportSection, Function, FunctionSection, GlobalSection,
    GlobalType, MemorySection, MemoryType, Module, TypeSection,
};

/// The address at which an import writes its result. Lists and strings come after the room for that.
pub(super) const RESULT: u32 = 8;
const HEAP: i32 = 4096;
/// The global that has the address of the first free byte.
const FREE: u32 = 0;

pub(super) fn module() -> Module {
    let (mut types, mut functions, mut exports, mut code) =
        (TypeSection::new(), FunctionSection::new(), ExportSection::new(), CodeSection::new());
    let all = [("realloc", 4, 1, realloc()), ("identity", 1, 1, identity()), ("free-all", 0, 0, free_all())];
    for (index, (name, parameters, results, body)) in (0..).zip(all) {
        types.ty().function(vec![I32; parameters], vec![I32; results]);
        functions.function(index);
        exports.export(name, ExportKind::Func, index);
        code.function(&body);
    }
    let (mut memories, mut globals, mut module) = (MemorySection::new(), GlobalSection::new(), Module::new());
    memories.memory(MemoryType {
        minimum: 1,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    });
    exports.export("memory", ExportKind::Memory, 0);
    globals.global(GlobalType { val_type: I32, mutable: true, shared: false }, &ConstExpr::i32_const(HEAP));
    module
        .section(&types)
        .section(&functions)
        .section(&memories)
        .section(&globals)
        .section(&exports)
        .section(&code);
    module
}

/// Allocates at a multiple of 8, which suits every type. The host never resizes, since all strings are UTF-8.
fn realloc() -> Function {
    const SIZE: u32 = 3;
    let mut function = Function::new([]);
    let mut code = function.instructions();
    code.global_get(FREE);
    code.global_get(FREE)
        .local_get(SIZE)
        .i32_add()
        .i32_const(7)
        .i32_add()
        .i32_const(-8)
        .i32_and()
        .global_set(FREE);
    // Grow the memory to the page that has the first free byte.
    code.global_get(FREE).i32_const(16).i32_shr_u().memory_size(0).i32_sub().local_tee(SIZE);
    code.i32_const(0).i32_ge_s().if_(BlockType::Empty);
    code.local_get(SIZE).i32_const(1).i32_add().memory_grow(0).drop().end();
    code.end();
    function
}

fn identity() -> Function {
    let mut function = Function::new([]);
    function.instructions().local_get(0).end();
    function
}

fn free_all() -> Function {
    let mut function = Function::new([]);
    function.instructions().i32_const(HEAP).global_set(FREE).end();
    function
}
