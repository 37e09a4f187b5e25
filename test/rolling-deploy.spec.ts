import fc from 'fast-check';
import { rollingDeploy } from '../bench/rolling-deploy.js';

it.each([
  ['the sample, whose readiness fails', { main: 'build/sample/main.js' }],
  ['the production app, after preStop', { production: {}, checkPath: '/livez', preStop: true }],
])(
  'a rolling deploy behind HAProxy loses nothing: %s',
  async (_app, contender) => {
    const pausesMs = fc.sample(fc.noBias(fc.integer({ min: 100, max: 1_000 })), {
      seed: 1,
      numRuns: 2,
    });
    const { requests, ...counts } = await rollingDeploy({
      ...contender,
      env: { HTTP_ADAPTER: 'express' },
      pausesMs,
      rate: 40,
      minRequests: 200,
    });
    expect(requests).toBeGreaterThanOrEqual(200);
    expect(counts).toEqual({
      failedRequests: 0,
      failedWithOneAttempt: 0,
      failedWithRetries: 0,
      runAgain: 0,
      lostEvents: 0,
      lostJobs: 0,
      repeatedJobs: 0,
      lostSockets: 0,
      killed: 0,
      exitsWith0: 2,
    });
  },
  180_000,
);
