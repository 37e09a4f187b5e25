import { WinstonModule } from 'nest-winston';
import { createLogger, transports } from 'winston';
import { optionsOf } from '../../../test/fixtures/harness.js';
import { sink, Chatter } from '../../../test/fixtures/roles.js';

const config = optionsOf('appOptions', 'batchTo', 'closer', 'file', 'logsAtExit');

const transport = config.batchTo
  ? new transports.Http({ ...config.batchTo, batch: true, batchCount: 1e6, batchInterval: 6e5 })
  : new transports.File({ filename: config.file });
const instance = createLogger({ transports: [transport] });
if (config.logsAtExit) process.on('exit', () => instance.info('at the exit'));
config.appOptions = { logger: WinstonModule.createLogger({ instance }) };
void sink({ providers: [Chatter], close: () => void instance[config.closer ?? 'end']() });
