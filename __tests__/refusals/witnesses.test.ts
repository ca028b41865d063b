import { addWitness, weigh } from '../../src/pacing/refusals/witnesses.js';

const ofCalls = (sequences) => sequences.reduce((all, sequence) => addWitness(all, [sequence, sequence]), []);

test.each([
  ['three in a row', [7, 8, 9]],
  ['three whose answers overtook each other', [9, 7, 8]],
  ['three with a call or two between them', [7, 9, 11]],
  ['three in a row, long after some strays', [1, 20, 40, 307, 308, 309]],
  ['a long run amid strays', [1, 20, 40, 60, 70, 71, 72, 73, 74]],
])('%s show a limit', (_, sequences) => {
  expect(weigh(ofCalls(sequences))).toBeGreaterThan(0);
});

test.each([
  ['two in a row', [7, 8]],
  ['three that are far apart', [7, 17, 27]],
  ['three in a row where one call in ten is refused', [10, 20, 30, 40, 50, 51, 52]],
])('%s do not', (_, sequences) => {
  expect(weigh(ofCalls(sequences))).toBe(0);
});

test("one route's refusals, however many, say nothing of its key", () => {
  expect(weigh([1, 2, 3, 4, 5].map((sequence) => [sequence, '/search']))).toBe(0);
});
