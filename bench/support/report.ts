/** Prints a Markdown table, as docs/benchmarks.md holds it. */
export function table(title: string, rows: Record<string, string | number>[]): void {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const lines = [
    columns,
    columns.map(() => '---'),
    ...rows.map((row) => columns.map((column) => row[column] ?? '')),
  ];
  console.log(`\n### ${title}\n\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}`);
}

export const times = (ratio: number) => `${ratio.toFixed(ratio < 10 ? 2 : 0)}×`;
export const count = (value: number) => Math.round(value).toLocaleString('en');
export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** How long `work` takes, in milliseconds. */
export async function clock(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}
export const percent = (share: number) => `${(100 * share).toFixed(share < 0.1 ? 2 : 0)}%`;

/** A run that is not done after a simulated week is counted, and left out of the figures. */
export function ignoreStuck(error: Error): void {
  if (!error.message.startsWith('Stuck')) throw error;
}
