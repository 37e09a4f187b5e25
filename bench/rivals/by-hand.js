// The sample with a shutdown that is written for it alone, and for a deploy in which nothing hangs.
import { setTimeout as sleep } from 'node:timers/promises';
import { NoticesProcessor } from '../../dist/apps/api/orders/notices.processor.js';
import { ReceiptsListener } from '../../dist/apps/api/orders/receipts.listener.js';
import { SummariesProcessor } from '../../dist/apps/api/orders/summaries.processor.js';
import { FeaturesModule } from '../../dist/apps/api/features.module.js';
import { serve } from '../../dist/apps/api/serve.js';

const running = new Set();
let isStopping = false;

function track(work) {
  running.add(work);
  return work.finally(() => running.delete(work));
}

function prepare(app) {
  const http = app.getHttpAdapter();
  http.get('/readyz', (_request, response) => http.reply(response, '', isStopping ? 503 : 200));
  app.getHttpServer().prependListener('request', (_request, response) => {
    if (isStopping) response.setHeader('connection', 'close');
    void track(new Promise((resolve) => response.once('close', resolve)));
  });

  const receipts = app.get(ReceiptsListener);
  const { send } = receipts;
  receipts.send = (...args) => track(send.apply(receipts, args));
  for (const key of Reflect.getMetadataKeys(send))
    Reflect.defineMetadata(key, Reflect.getMetadata(key, send), receipts.send);

  process.removeAllListeners('SIGTERM').once('SIGTERM', async () => {
    isStopping = true;
    setTimeout(() => process.exit(1), 25_000).unref();
    const workers = [SummariesProcessor, NoticesProcessor].map((host) => app.get(host).worker);
    await Promise.all([sleep(1_500), ...workers.map((worker) => worker.close())]);
    while (running.size > 0) await Promise.allSettled(running);
    await app.close();
    process.exit(0);
  });
}

await serve(FeaturesModule, prepare);
