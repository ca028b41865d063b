/** Makes `calls` calls, from this many workers that each make one at a time. */
export async function drive(
  calls: number,
  workers: number,
  call: (index: number) => Promise<unknown>,
): Promise<void> {
  let next = 0;
  const work = async () => {
    while (next < calls) await call(next++);
  };
  await Promise.all(Array.from({ length: Math.min(calls, workers) }, work));
}
