#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/store/tls.h"

struct tls {
    SSL *ssl;
    bool wants_certificate; // the server has asked for ours
    bool has_answered;
};

static SSL_CTX *context;

// A wheel has its own OpenSSL, which would look for its files where it was built.
#ifdef BUNDLED_OPENSSL
static const bool is_bundled = true;
#else
static const bool is_bundled = false;
#endif

static const char *system_authorities(void) {
    static const char *const files[] = {
        "/etc/ssl/certs/ca-certificates.crt", // Debian, Ubuntu, Arch
        "/etc/pki/tls/certs/ca-bundle.crt",   // Red Hat and its kin
        "/etc/ssl/ca-bundle.pem",             // SUSE
        "/etc/ssl/cert.pem",
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        if (access(files[i], R_OK) == 0)
            return files[i];
    return NULL;
}

static bool trust_authorities(struct store *store, SSL_CTX *fresh) {
    const char *file = getenv(CA_FILE_VARIABLE) ?: "";
    // OpenSSL itself would pass over a bad file in silence.
    if (*file && !SSL_CTX_load_verify_locations(fresh, file, NULL))
        return store_fail(store, "the file in " CA_FILE_VARIABLE
                                 " cannot be read, or holds no certificate in PEM form");
    if (!is_bundled) {
        SSL_CTX_set_default_verify_paths(fresh);
        return true;
    }
    if (!*file)
        SSL_CTX_load_verify_locations(fresh, system_authorities(), NULL);
    SSL_CTX_load_verify_locations(fresh, NULL, getenv(CA_FOLDER_VARIABLE) ?: "/etc/ssl/certs");
    return true;
}

static int note_request(SSL *ssl, X509 **certificate, EVP_PKEY **key) {
    (void)certificate, (void)key;
    ((struct tls *)SSL_get_app_data(ssl))->wants_certificate = true;
    return 0;
}

static bool tls_prepare(struct store *store) {
    if (context)
        return true;
    if (is_bundled)
        OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    SSL_CTX *fresh = SSL_CTX_new(TLS_client_method());
    if (!fresh)
        return store_fail(store, "OpenSSL does not start. Check its configuration");
    if (!trust_authorities(store, fresh)) {
        SSL_CTX_free(fresh);
        return false;
    }
    if (SSL_CTX_get_min_proto_version(fresh) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(fresh, TLS1_2_VERSION);
    SSL_CTX_set_verify(fresh, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_client_cert_cb(fresh, note_request);
    context = fresh;
    return true;
}

static bool refuse_certificate(struct store *store, long verdict, const char *host) {
    const char *reason = X509_verify_cert_error_string(verdict);
    switch (verdict) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return store_fail(store,
                          "its certificate does not name %s. Reach it by a name that is there, or "
                          "add this one",
                          host);
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return store_fail(store, "its %s. Renew it, or check this host's clock", reason);
    default:
        return store_fail(store,
                          "its certificate is not trusted (%s). Name its authority's file "
                          "in " CA_FILE_VARIABLE,
                          reason);
    }
}

// `result` is that of the call that failed.
static bool explain(struct store *store, const struct tls *tls, int result, const char *advice) {
    int number = errno;
    int error = SSL_get_error(tls->ssl, result);
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return store_fail(store, "it does not answer%s", advice);
    // In TLS 1.3 this refusal comes after the handshake, and may be overtaken by the hang-up.
    if (tls->wants_certificate && !tls->has_answered)
        return store_fail(store, "it asks for a client certificate, and flopspy has none. Set "
                                 "tls-auth-clients optional there, and use a password");
    const char *reason = error == SSL_ERROR_SSL ? ERR_reason_error_string(ERR_peek_error())
                         : error == SSL_ERROR_SYSCALL && number ? error_text(number)
                                                                : NULL;
    return store_fail(store, "TLS failed (%s)%s", reason ?: "it hung up", advice);
}

static bool expect_host(SSL *ssl, const char *host) {
    X509_VERIFY_PARAM *expected = SSL_get0_param(ssl);
    if (X509_VERIFY_PARAM_set1_ip_asc(expected, host))
        return true;
    // Certificates leave out the dot that ends a full name.
    char name[LONGEST_HOST + 1];
    size_t length = strlen(host);
    strip_suffix(host, &length, ".");
    snprintf(name, sizeof name, "%.*s", (int)length, host);
    X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return *name && X509_VERIFY_PARAM_set1_host(expected, name, 0) &&
           SSL_set_tlsext_host_name(ssl, name);
}

// Whatever is left over would be taken for the next call's error.
static void clear_errors(void) {
    ERR_clear_error();
    errno = 0;
}

static bool shake_hands(struct store *store, struct tls *tls, int socket, const char *host) {
    if (!tls || !(tls->ssl = SSL_new(context)) || !SSL_set_app_data(tls->ssl, tls) ||
        !SSL_set_fd(tls->ssl, socket) || !expect_host(tls->ssl, host))
        return store_fail(store, "OpenSSL cannot set up a connection to %s", host);
    clear_errors();
    int result = SSL_connect(tls->ssl);
    long verdict = SSL_get_verify_result(tls->ssl);
    if (verdict != X509_V_OK)
        return refuse_certificate(store, verdict, host);
    if (result != 1)
        return explain(store, tls, result, ". If that port has no TLS, write redis://");
    // The system's configuration could allow a cipher that needs no certificate.
    return SSL_get_peer_cert_chain(tls->ssl) || store_fail(store, "it shows no certificate");
}

static void tls_close(struct tls *tls) {
    if (tls)
        SSL_free(tls->ssl);
    free(tls);
}

static struct tls *tls_open(struct store *store, int socket, const char *host) {
    struct tls *tls = calloc(1, sizeof *tls);
    if (shake_hands(store, tls, socket, host))
        return tls;
    tls_close(tls);
    return NULL;
}

static bool tls_send(struct store *store, struct tls *tls, const char *bytes, int length) {
    clear_errors();
    int result = SSL_write(tls->ssl, bytes, length);
    return result > 0 || explain(store, tls, result, "");
}

static int tls_receive(struct store *store, struct tls *tls, char *bytes, int room) {
    clear_errors();
    int result = SSL_read(tls->ssl, bytes, room);
    if (result <= 0)
        return explain(store, tls, result, "");
    tls->has_answered = true;
    return result;
}

const struct tls_library tls_library = {tls_prepare, tls_open, tls_send, tls_receive, tls_close};
