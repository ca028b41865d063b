import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';
import { memo } from './memo.js';

/** Stands for a secret in keys, events and stores. */
export const fingerprint = memo((secret) => bytesToHex(sha256(utf8ToBytes(secret))).slice(0, 12));
