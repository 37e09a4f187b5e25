import * as Sentry from '@sentry/nestjs';
import { config } from './config.js';

if (config.sentryDsn) Sentry.init({ dsn: config.sentryDsn });
