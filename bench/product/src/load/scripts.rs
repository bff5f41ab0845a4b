//! Scripts that misbehave, for both soaks. Their tenant needs the plugin `unruly`.

use serde_json::{Value, json};

pub const RUN_CODE: &str = "toolcell/run_code";

pub struct BadScript {
    pub code: &'static str,
    /// The kind of the error that the script must end in, and some words of its message.
    kind: &'static str,
    words: &'static str,
}

pub const MANY_CALLS: BadScript = BadScript {
    code: "for (let n = 0; n < 1e5; n++) await tools.unruly.echo({ value: n })",
    kind: "tool",
    words: "at most 256 calls",
};

pub const BAD_SCRIPTS: [BadScript; 7] = [
    BadScript { code: "while (true) {}", kind: "fuel", words: "fuel limit" },
    BadScript { code: "const deeper = () => deeper() + 1; deeper()", kind: "tool", words: "call stack size" },
    BadScript {
        code: "for (const all = []; ; ) all.push(new Uint8Array(1e6))",
        kind: "memory",
        words: "memory limit",
    },
    BadScript { code: "while (true) console.log('x'.repeat(1000))", kind: "fuel", words: "fuel limit" },
    MANY_CALLS,
    BadScript { code: "await new Promise(() => {})", kind: "tool", words: "nothing will settle" },
    BadScript {
        code: "await tools.run_code({ code: 'return 1' })",
        kind: "denied",
        words: "a script cannot call",
    },
];

impl BadScript {
    pub fn arguments(&self) -> Value {
        json!({"code": self.code})
    }

    /// Whether the script ended as it must. On a full node, one without an end can run out of time before fuel.
    pub fn ends_in(&self, kind: &str, message: &str) -> bool {
        (kind == self.kind && message.contains(self.words)) || (kind == "timeout" && self.kind == "fuel")
    }
}
