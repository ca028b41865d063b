import { MemoryStore } from '../../src/index.js';
import { storeContract } from '../../src/stores/contract.js';

const store = new MemoryStore();
test.each(storeContract)('$name', ({ run }) => run(() => store));

test('the contract catches a store that is not atomic', async () => {
  const records = new Map();
  const racy = {
    async update(key, change) {
      const write = change(await records.get(key), Date.now());
      if (write) records.set(key, write);
    },
  };
  await expect(
    storeContract.find(({ name }) => name.startsWith('racing changes')).run(() => racy),
  ).rejects.toThrow();
});
