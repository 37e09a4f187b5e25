// The sample's features under ShutdownModule with no option at all.
import { ShutdownModule } from 'nestjs-drain';
import { FeaturesModule } from '../../dist/apps/api/features.module.js';
import { serve } from '../../dist/apps/api/serve.js';

await serve({ module: class Root {}, imports: [ShutdownModule.forRoot(), FeaturesModule] });
