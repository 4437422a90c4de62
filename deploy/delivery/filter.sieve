# For Dovecot's Sieve. See docs/integrations.md. It needs these plugin settings, and a link to
# spamnb in that folder:
#
#   sieve_plugins = sieve_extprograms
#   sieve_extensions = +vnd.dovecot.filter
#   sieve_filter_bin_dir = /usr/local/lib/sieve-filter

require ["vnd.dovecot.filter", "fileinto", "mailbox"];

if filter "spamnb" ["filter", "--config", "/etc/spamnb/spamnb.toml"] {
    if header :is "X-Spam-Flag" "YES" {
        fileinto :create "Junk";
    }
}
