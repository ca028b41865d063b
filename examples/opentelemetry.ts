// Metrics from the callbacks. State keys and policy names hold no credential, so they are safe as attributes.
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import axios from 'axios';
import { attachRateLimit } from 'axios-quota';
import assert from 'node:assert/strict';
import { serveExpress } from './servers/frameworks.js';

/** Stands in for your exporter's reader. */
class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}
const reader = new OnDemandReader();
const meter = new MeterProvider({ readers: [reader] }).getMeter('api-client');

const remaining = meter.createGauge('ratelimit.remaining');
const delay = meter.createHistogram('ratelimit.delay', { unit: 'ms' });
const lowAlerts = meter.createCounter('ratelimit.low');

const server = await serveExpress({ limit: 10, windowMs: 1000 });
const api = axios.create({ baseURL: server.url });
const limiter = attachRateLimit(api, {
  onRateLimitInfo({ limits, stateKey }) {
    for (const limit of limits) remaining.record(limit.remaining, { stateKey, policy: limit.policyName });
  },
  onThrottling: ({ delayMs, reason }) => delay.record(delayMs, { reason }),
  onQuotaLow: ({ crossed, source }) => crossed && lowAlerts.add(1, { source }),
});
meter
  .createObservableGauge('ratelimit.queued')
  .addCallback((gauge) => gauge.observe(limiter.getState().queued));

await Promise.all(Array.from({ length: 15 }, () => api.get('/items')));

const { metrics } = (await reader.collect()).resourceMetrics.scopeMetrics[0];
for (const { descriptor, dataPoints } of metrics) {
  for (const { value, attributes } of dataPoints)
    console.log(descriptor.name, attributes, typeof value === 'number' ? value : `${value.count} waits`);
}

assert.equal(metrics.length, 4);
await server.close();
