#[path = "../../message.rs"]
mod message;

wit_bindgen::generate!({
    inline: "package toolcell:bench;
        world bare {
            export echo: func(json: string) -> string;
            export rewrite: func(json: string) -> string;
            export reformat: func(json: string) -> string;
        }",
});

struct Bare;

impl Guest for Bare {
    fn echo(json: String) -> String {
        json
    }

    fn rewrite(json: String) -> String {
        message::rewrite(&json).unwrap()
    }

    fn reformat(json: String) -> String {
        message::reformat(&json).unwrap()
    }
}

export!(Bare);
