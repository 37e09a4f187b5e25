export { startApp, type AppExit, type RunningApp } from './start-app.js';
export { testJob } from './test-job.js';
