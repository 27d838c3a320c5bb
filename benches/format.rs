//! Lines formatted a second, parsing included, at two sizes to show that the time is linear.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};

const PROGRAM: &str = include_str!("../lang-examples/arm.hill");

fn format(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("format");
    group.sample_size(10);
    for lines in [10_000, 200_000] {
        let text = PROGRAM.repeat(lines / PROGRAM.lines().count());
        group.throughput(Throughput::Elements(text.lines().count() as u64));
        group.bench_function(format!("{lines} lines"), |bencher| {
            bencher.iter(|| hill::format::format(&text).expect("it parses"));
        });
    }
}

criterion_group!(benches, format);
criterion_main!(benches);
