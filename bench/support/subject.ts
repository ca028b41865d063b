// The built package, and the one copy of axios that it and every peer run on.
export { default as axios } from '../../node_modules/axios/index.js';
import '../../__tests__/support/quiet.js';
export * from '../../dist/esm/index.js';
export { RedisStore } from '../../dist/esm/stores/redis.js';
export { SqliteStore } from '../../dist/esm/stores/sqlite.js';
