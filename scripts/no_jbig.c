// Debian's libtiff needs libjbig, for a compression that only fax machines use. That library is
// under the GPL, so the wheel has this one in its place, which refuses every such image.

int jbg_newlen(void) { return 0; }
void jbg_dec_init(void) {}
int jbg_dec_in(void) { return 1; }
const char* jbg_strerror(void) { return "the Python package does not read JBIG compression"; }
void jbg_dec_free(void) {}

// libtiff calls these only after decoding has worked, or to write a file.
unsigned long jbg_dec_getsize(void) { return 0; }
unsigned char* jbg_dec_getimage(void) { return 0; }
void jbg_enc_init(void) {}
void jbg_enc_out(void) {}
void jbg_enc_free(void) {}
