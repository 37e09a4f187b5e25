// OpenTelemetry's whole SDK, set up by its variables. The last step of the shutdown records one of each kind.
import * as api from '@opentelemetry/api';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { DrainPriority, Phase } from 'nestjs-drain';
import { boot, gate, optionsOf } from '../../../test/fixtures/harness.js';
import { sink } from '../../../test/fixtures/roles.js';

const config = optionsOf('endedBy', 'isBare', 'subject');

const sdk = new NodeSDK({ autoDetectResources: false });
sdk.start();
if (config.endedBy === 'a listener') process.on('SIGTERM', () => void sdk.shutdown());
if (config.endedBy === 'a listener that exits')
  process.on('SIGTERM', () => void sdk.shutdown().finally(() => process.exit()));

class Last {
  onModuleDestroy() {
    return config.endedBy === 'a hook' && sdk.shutdown();
  }

  @DrainPriority(Phase.Database)
  async record() {
    await gate('record');
    // Before SDK 3, logs have an API package of their own.
    const { logs } = 'logs' in api ? api : await import('@opentelemetry/api-logs');
    api.trace.getTracer('app').startSpan('last_span').end();
    api.metrics.getMeter('app').createCounter('last_metric').add(1);
    logs.getLogger('app').emit({ body: 'last_log' });
  }
}

if (config.subject) void sink({ close: () => sdk.shutdown() });
else if (config.isBare) void boot({});
else
  void boot(
    { providers: [Last] },
    config.endedBy === 'onReport' ? { onReport: () => sdk.shutdown() } : {},
  );
