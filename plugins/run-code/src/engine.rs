//! The QuickJS engine of an instance: its limits, its globals, and compiling a script.

use std::cell::OnceCell;

use rquickjs::context::EvalOptions;
use rquickjs::{CatchResultExt, Context, Ctx, Function, Module, Object, Persistent, Runtime, Value};

use crate::bindings::toolcell::plugin::types::Output;
use crate::bindings::toolcell::plugin::{host, scripts};
use crate::source::{FILE, Source};
use crate::{Failure, Limits, event_loop, natives};

/// QuickJS measures the stack in the guest's memory, which allows about 1,700 calls. The host's stack for the guest grows
/// up to twelve times as fast and must last longer, or a deep recursion would be a trap without a line.
const MAX_STACK: usize = 448 << 10;
/// Collecting garbage writes to every page of the snapshot, so a small script is spared it.
const FIRST_COLLECTION: usize = 4 << 20;

/// The modules of `js/`, each after those that it imports. The last has what the event loop calls.
const MODULES: [(&str, &str); 8] = [
    ("attachments.js", include_str!("../js/attachments.js")),
    ("json.js", include_str!("../js/json.js")),
    ("console.js", include_str!("../js/console.js")),
    ("timers.js", include_str!("../js/timers.js")),
    ("tools.js", include_str!("../js/tools.js")),
    ("url.js", include_str!("../js/url.js")),
    ("web.js", include_str!("../js/web.js")),
    ("main.js", include_str!("../js/main.js")),
];

struct Engine {
    context: Context,
    main: Persistent<Object<'static>>,
}

thread_local! {
    static ENGINE: OnceCell<&'static Engine> = const { OnceCell::new() };
}

pub fn start() -> Result<(), String> {
    let runtime = Runtime::new().map_err(|error| error.to_string())?;
    let context = Context::full(&runtime).map_err(|error| error.to_string())?;
    let main = context.with(|js| load_modules(&js).catch(&js).map_err(|error| error.to_string()))?;
    let tracked = main.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |js, promise, reason, is_handled| {
        let track = tracked.clone().restore(&js).and_then(|main| main.get::<_, Function>("trackRejection"));
        // Tracking fails only when the stack or the memory is spent, and the script then has its own error.
        let _ = track.and_then(|track| track.call::<_, ()>((promise, reason, is_handled))).catch(&js);
    })));
    runtime.run_gc();
    runtime.set_gc_threshold(FIRST_COLLECTION);
    runtime.set_max_stack_size(MAX_STACK);
    ENGINE.with(|engine| {
        engine
            .get_or_init(|| Box::leak(Box::new(Engine { context, main })))
            .context
            .runtime()
            .set_interrupt_handler(Some(Box::new(scripts::must_stop)))
    });
    Ok(())
}

fn load_modules(js: &Ctx) -> rquickjs::Result<Persistent<Object<'static>>> {
    js.globals().set("native", natives::all(js)?)?;
    let mut exports = Object::new(js.clone())?;
    for (name, text) in MODULES {
        let (module, evaluated) = Module::declare(js.clone(), name, text)?.eval()?;
        evaluated.finish::<()>()?;
        exports = module.namespace()?;
    }
    js.globals().remove("native")?;
    Ok(Persistent::save(js, exports))
}

pub fn run(host: &host::Context, code: &str, limits: &Limits) -> Result<Output, Failure> {
    let engine = ENGINE
        .with(|engine| engine.get().copied())
        .ok_or_else(|| Failure::new("the host took no snapshot"))?;
    engine.context.runtime().set_memory_limit(limits.heap());
    engine.context.with(|js| {
        let main = engine.main.clone().restore(&js).map_err(Failure::new)?;
        // Most scripts are plain JavaScript, and are spared the TypeScript compiler.
        let plain = Source::plain(code).and_then(|source| Some((compile(&js, &source).ok()?, source)));
        let (script, source) = match plain {
            Some(compiled) => compiled,
            None => {
                let source = Source::transpiled(code)?;
                (
                    compile(&js, &source)
                        .map_err(|thrown| event_loop::explain(&main, thrown, &source, limits))?,
                    source,
                )
            }
        };
        event_loop::run(host, &main, script, limits)
            .map_err(|thrown| event_loop::explain(&main, thrown, &source, limits))
    })
}

/// Returns the script as an async function, or what QuickJS threw.
fn compile<'js>(js: &Ctx<'js>, source: &Source) -> Result<Value<'js>, Value<'js>> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(FILE.to_owned()));
    js.eval_with_options(source.as_function(), options).map_err(|error| event_loop::thrown(js, error))
}
