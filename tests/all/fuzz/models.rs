//! The replies of models, from the bytes of a stream to the value or the tool call in them.

use hill::chat::{End, Prompt};
use hill::engine::CallId;
use hill::plugins::{Registry, Settings};
use hill::{EffectKind, Engine, Setup};
use serde_json::json;

use super::{PrintOnPanic, exercise, fuzz, mutate, pick};
use crate::models::server::{Response, Server};
use crate::models::{anthropic, openai};

const PROGRAM: &str = r#"
model m = openai("tiny") { budget calls(6, per: 1h), tokens(100000, per: 1d) }
enum Bed { north, south }
type Advice = { beds: list<Bed>, at: time, amount: int }
/// Waters one bed.
action water(bed: Bed, amount: L): int { return 7 }
instinct wonder { do { let advice: Advice = m.ask("Well?", tools: [water]); log("{advice}") } }
"#;
const ANSWER: &str = r#"{"beds": ["north"], "at": "06:30", "amount": 3}"#;

fn question(engine: &mut Engine) -> Option<(CallId, Box<Prompt>)> {
    engine.step();
    engine.effects().find_map(|effect| match effect.kind {
        EffectKind::Ask { call, prompt } => Some((call, prompt)),
        _ => None,
    })
}

fn damaged(rng: &mut fastrand::Rng, response: &Response) -> Response {
    let mut lines = Vec::from_iter(response.bytes.split("\r\n").map(String::from));
    let with_json = (0..lines.len()).filter(|&at| lines[at].contains('{'));
    let at = rng.choice(Vec::from_iter(with_json)).unwrap();
    lines[at] = match lines[at].split_at(lines[at].find('{').unwrap()) {
        _ if rng.u8(..5) == 0 => mutate::text(rng, &lines[at], &response.bytes),
        (field, json) => format!("{field}{}", mutate::json(rng, json)),
    };
    Response { bytes: lines.join("\r\n"), hangs: false }
}

fn converse(api: &str, replies: [Response; 2]) {
    let busy = json!({"error": {"type": "rate_limit_error", "code": 429, "message": "slow down"}});
    let responses = [&replies[..], &[Response::new(429, "retry-after: 1\r\n", busy)]].concat();
    let (compiled, server) = (hill::compile("main.hill", PROGRAM).unwrap(), Server::new([]));
    let settings = [("name", "tiny".into()), ("key", "k".into()), ("url", server.url().into())];
    let model = Registry::standard().open(api, &Settings::new(settings)).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    fuzz(200, |rng| {
        let response = pick(rng, &responses);
        let response = damaged(rng, response);
        let _input = PrintOnPanic(response.bytes.as_bytes());
        let (mut engine, mut is_taken) = (Engine::new(compiled.clone(), Setup::default()), false);
        // The second request holds what the first reply said.
        for _ in 0..2 {
            let Some((call, prompt)) = question(&mut engine) else { break };
            server.add(response.clone());
            let reply = runtime.block_on(model.ask(&prompt, &|_| {})).unwrap();
            is_taken = matches!(reply.end, End::Completed(_));
            engine.answer(call, Ok(reply.to_answer()));
        }
        exercise(&mut engine);
        is_taken
    });
}

#[test]
fn from_openai() {
    converse("openai", [openai::watering(), openai::reply([json!({"content": ANSWER})], "stop")]);
}

#[test]
fn from_anthropic() {
    let answer = vec![anthropic::start(0, json!({"type": "text", "text": ANSWER}))];
    let replies = [(anthropic::watering(), "tool_use"), (answer, "end_turn")];
    converse("anthropic", replies.map(|(content, stop)| anthropic::reply(content, stop)));
}
