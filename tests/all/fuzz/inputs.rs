//! The files that `hill sim` reads.

use hill::sim::input::{DateOrder, Inputs, Options};
use hill::sim::{self, Printer, Simulator};
use hill::trace::TracePrinter;

use super::{PrintOnPanic, fuzz, mutate, pick};

const PROGRAM: &str = r#"
sense temp: degC { stale 1min }
sense door: bool
sense doses: list<int>
event button: string
output heater: bool { safe false; max_on 1min }
instinct warm { when temp.mean(5min) < 8degC and not door; hold heater = true }
instinct echo { on button as press; do log("{press} at {now}, {clock}: {doses}") }
"#;

const FILES: [&str; 6] = [
    r#"{"t": 0, "temp": 5.5, "door": false, "doses": [1, 2]}
{"button": "single", "temp": null, "t": 60.5}
// A crash.
{"t": "2min", "$restart": 30}"#,
    r#"{"t": "2025-03-08T12:00:00Z", "temp": 5.5}
{"t": 1741435260000, "button": "double"}"#,
    "t,temp,door,button\n0,5.5,false,\n60,\"1,207.25\",,\"a \"\"b\"\"\"\n\n120,unavailable,,\n",
    "Shed log;;;;\n\nDate;Time;Temp (°C);Door;Notes\n08.03.2025;12:00;5,5;OFF;new\n\
     08.03.2025;12:01:30;7,25 °C;;\n;;;;\n",
    "entity_id,state,unit,last_changed\nsensor.temp,5.5,°C,2025-03-08T12:00:00.000Z\n\
     sun.sun,up,,2025-03-08T06:00:00+01:00\nsensor.button,single,,2025-03-08T12:01:00.000Z\n",
    "time\ttemp\tbutton\n8 Mar 2025 1:00 PM\t5\tx\n09/03/2025 13:00\t#N/A\ty\n",
];

#[test]
#[ignore = "slow"]
fn read_and_simulated() {
    let compiled = hill::compile("main.hill", PROGRAM).unwrap();
    fuzz(1500, |rng| {
        let [file, other] = [(); 2].map(|()| *pick(rng, &FILES));
        let bytes = match rng.u8(..5) {
            0 => mutate::bytes(rng, file.as_bytes()),
            _ => mutate::text(rng, file, other).into(),
        };
        let _input = PrintOnPanic(&bytes);
        let options = Options { dates: Some(DateOrder::DayFirst), ..Options::default() };
        let Ok(mut inputs) = Inputs::open(&bytes[..], &compiled.program, &options) else {
            return false;
        };
        let start = inputs.next_timestamp().unwrap_or(sim::DEFAULT_START);
        let trace = TracePrinter {
            wall: Some((start, sim::zone(&compiled.program))),
            ..TracePrinter::default()
        };
        let setup = sim::setup(&compiled.program, start, 0);
        let mut simulator = Simulator::new(compiled.clone(), setup, Printer { trace, out: vec![] });
        simulator.play(&mut inputs, Some(400 * 86_400_000)).is_ok()
    });
}
