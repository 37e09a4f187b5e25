import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { tempFolder } from './apps';

/** The path of a file with a new key and a self-signed certificate for `localhost`. */
export function createPem() {
  const pem = join(tempFolder(), 'localhost.pem');
  const args =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout';
  execFileSync('openssl', [...args.split(' '), pem, '-out', pem], { stdio: 'ignore' });
  return pem;
}
