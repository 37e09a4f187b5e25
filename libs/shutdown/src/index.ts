export type { DrainContext } from './options/drain-context.js';
export { DrainPriority } from './drain-priority.decorator.js';
export { Phase } from '../../kit/src/contract/phase.js';
export type { ShutdownReport } from '../../kit/src/contract/report.js';
export { ResumableJobs } from './resumable-jobs.js';
export { ShutdownModule } from './shutdown.module.js';
export type { ShutdownOptions } from './options/shutdown-options.js';
export { ShutdownService } from './shutdown.service.js';
export { Tracked } from './tracked.decorator.js';
