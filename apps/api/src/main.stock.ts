// The control for the demo, the specs and the benchmarks: the same app with Nest's own shutdown.
import './instrument.js';
import { FeaturesModule } from './features.module.js';
import { serve } from './serve.js';

await serve(FeaturesModule);
