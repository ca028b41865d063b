import type { Results } from './race.js';

const [WIDTH, LEFT, RIGHT, TOP, ROW, BAR] = [820, 170, 130, 62, 62, 46];
const [ANSWERED, REFUSED, INK] = ['#1f77b4', '#d62728', '#24292f'];
const BIN_MS = 500;

/** One row for each client: its calls over time, with the refused ones stacked on the answered. */
export function chart(title: string, results: Results): string {
  const seconds = Math.ceil(Math.max(...results.map(({ ms }) => ms)) / 1000);
  const x = (ms: number) => LEFT + (ms / (seconds * 1000)) * (WIDTH - LEFT - RIGHT);
  const text = (x: number, y: number, content: string, more = '') =>
    `<text x="${x.toFixed(0)}" y="${y}" ${more}>${content}</text>`;
  const rect = (x: number, y: number, width: number, height: number, fill: string) =>
    height
      ? `<rect x="${x.toFixed(1)}" y="${y.toFixed(1)}" width="${width.toFixed(1)}" height="${height.toFixed(1)}" fill="${fill}"/>`
      : '';

  const bins = results.map(({ log }) => {
    const counts = Array.from({ length: (seconds * 1000) / BIN_MS }, () => [0, 0]);
    for (const { at, refused } of log) counts[Math.floor(at / BIN_MS)][Number(refused)]++;
    return counts;
  });
  const tallest = Math.max(...bins.flat().map(([answered, refused]) => answered + refused));
  const unit = BAR / tallest;

  const rows = results.flatMap(({ name, ms, refusals }, row) => {
    const base = TOP + row * ROW + BAR;
    const weight = row ? '' : 'font-weight="bold"';
    const width = x(BIN_MS) - LEFT - 1;
    return [
      text(12, base - 4, name, weight),
      text(
        WIDTH - RIGHT + 12,
        base - 20,
        `${refusals} × 429`,
        `${weight} fill="${refusals ? REFUSED : INK}"`,
      ),
      text(WIDTH - RIGHT + 12, base - 4, `done in ${(ms / 1000).toFixed(1)} s`, weight),
      rect(LEFT, base, WIDTH - LEFT - RIGHT, 1, '#d0d7de'),
      ...bins[row].map(
        ([answered, refused], bin) =>
          rect(x(bin * BIN_MS), base - answered * unit, width, answered * unit, ANSWERED) +
          rect(x(bin * BIN_MS), base - (answered + refused) * unit, width, refused * unit, REFUSED),
      ),
    ];
  });
  const height = TOP + results.length * ROW + 18;
  const axis = Array.from({ length: Math.floor(seconds / 3) + 1 }, (_, n) =>
    text(x(n * 3000), height - 12, `${n * 3} s`, 'text-anchor="middle"'),
  );
  const legend = `<tspan fill="${ANSWERED}">■ answered</tspan> and <tspan fill="${REFUSED}">■ refused</tspan> calls in each ${BIN_MS} ms; the tallest bar is ${tallest}`;

  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" font-family="sans-serif" font-size="13" fill="${INK}">`,
    rect(0, 0, WIDTH, height, '#fff'),
    text(12, 24, title, 'font-size="15" font-weight="bold"'),
    text(12, 44, legend),
    ...[...rows, ...axis].filter(Boolean),
    '</svg>\n',
  ].join('\n');
}
