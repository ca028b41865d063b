// Metrics from the callbacks, the state and each response. State keys and policy names hold no credential, so they are safe as attributes.
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import axios, { type AxiosResponse } from 'axios';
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
const waited = meter.createHistogram('ratelimit.waited', { unit: 'ms' });
const lowAlerts = meter.createCounter('ratelimit.low');

const server = await serveExpress({ limit: 10, windowMs: 1000 });
const api = axios.create({ baseURL: server.url });
const limiter = attachRateLimit(api, {
  onRateLimitInfo({ limits, stateKey }) {
    for (const limit of limits) remaining.record(limit.remaining, { stateKey, policy: limit.policyName });
  },
  onQuotaLow: ({ crossed, source }) => crossed && lowAlerts.add(1, { source }),
});
meter.createObservableGauge('ratelimit.waiting').addCallback((gauge) => {
  for (const { stateKey, reason, count } of limiter.getState().waiting)
    gauge.observe(count, { stateKey, reason });
});

// The real wait is known only at the end, and a call that fails has waited too.
function record(response?: AxiosResponse) {
  if (response?.throttling)
    waited.record(response.throttling.waitedMs, { attempts: response.throttling.attempts });
}
api.interceptors.response.use(
  (response) => (record(response), response),
  (error) => (record(error.response), Promise.reject(error)),
);

await Promise.all(Array.from({ length: 15 }, () => api.get('/items')));

const { metrics } = (await reader.collect()).resourceMetrics.scopeMetrics[0];
for (const { descriptor, dataPoints } of metrics) {
  for (const { value, attributes } of dataPoints)
    console.log(
      descriptor.name,
      attributes,
      typeof value === 'number' ? value : `${value.count} calls, the longest ${value.max} ms`,
    );
}

assert.equal(metrics.length, 3);
await server.close();
