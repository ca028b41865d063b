import { createRequire } from 'node:module';
import { listen } from '../../examples/servers/serve.js';

// The throttler is CommonJS. Under tsx, an import would give us a second copy of the Nest that it requires.
const load = createRequire(import.meta.url);
const { Controller, Get, Module } = load('@nestjs/common');
const { APP_GUARD, NestFactory } = load('@nestjs/core');
const { ThrottlerGuard, ThrottlerModule } = load('@nestjs/throttler');

/** A real @nestjs/throttler. The decorators are applied by hand, which needs no compiler setting. */
export async function serveNest(throttlers: { name: string; limit: number; ttl: number }[]) {
  class Items {
    list() {
      return [];
    }
  }
  class App {}
  Get()(Items.prototype, 'list', Object.getOwnPropertyDescriptor(Items.prototype, 'list'));
  Controller('items')(Items);
  Module({
    imports: [ThrottlerModule.forRoot(throttlers)],
    controllers: [Items],
    providers: [{ provide: APP_GUARD, useClass: ThrottlerGuard }],
  })(App);
  const app = await (await NestFactory.create(App, { logger: false, abortOnError: false })).init();
  return listen(app.getHttpAdapter().getInstance());
}
