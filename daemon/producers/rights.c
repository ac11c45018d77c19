#include "producers/rights.h"

#include <stdio.h>
#include <sys/socket.h>

#include "cli/log.h"
#include "producers/queues.h"

static bool is_member(const struct rights *rights, uint64_t group)
{
    for (size_t i = 0; i < SB_LENGTH(gid_t, &rights->groups); i++)
        if (SB_ARRAY(gid_t, &rights->groups)[i] == group)
            return true;
    return false;
}

int rights_init(struct rights *rights, const struct producers *all, const struct sb_client *client)
{
    *rights = (struct rights){client->uid};
    socklen_t size = 0;
    getsockopt(client->fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *groups = sb_buffer_extend(&rights->groups, size + sizeof *groups);
    if (!groups)
        return -ENOMEM;
    groups[0] = client->gid;
    if (getsockopt(client->fd, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &size) < 0)
        rights->groups.size = sizeof *groups;
    rights->is_writer =
        client->uid == geteuid() || client->uid == 0 || is_member(rights, all->writers_group);
    return 0;
}

void rights_deinit(struct rights *rights)
{
    sb_buffer_free(&rights->groups);
}

int rights_check_any(const struct rights *rights, const struct producers *all, const char *action)
{
    if (rights->is_writer)
        return 0;
    for (size_t i = 0; i < rules_count(all->rules); i++)
        if (is_member(rights, rules_at(all->rules, i)->writers_group))
            return 0;
    return sb_fail(EACCES, "uid %u may not %s bus '%s': it is not the bus's user%s", rights->user,
                   action, sb_writer_host(all->writer)->paths.name,
                   all->writers_group == UNSET ? "" : ", nor in the writers' group");
}

static int log_refusal(const struct producer *producer, int error)
{
    sb_log("refused '%s' (pid %d, uid %u): %s", producer->identity.name, producer->client->pid,
           producer->identity.user, snapbus_error());
    return error;
}

/* `rule` is the one that gives some of the pattern's keys their group, or NULL if none does. */
static int check_group(const struct producer *producer, const struct rule *rule, const char *action,
                       struct sb_pattern pattern)
{
    const struct rights *rights = &producer->rights;
    if (rule ? is_member(rights, rule->writers_group) : rights->is_writer)
        return 0;
    char deed[SNAPBUS_KEY_MAX + 64];
    snprintf(deed, sizeof deed, "uid %u may not %s '%.*s%s'", rights->user, action,
             (int)pattern.size, pattern.text, pattern.prefix ? "*" : "");
    if (rule)
        sb_error_format(0, "the rule [keys %s] is for group %" PRIu64 ", so %s", rule->text,
                        rule->writers_group, deed);
    else
        sb_error_format(0, "%s: it may write only under the rules of its groups", deed);
    return log_refusal(producer, -EACCES);
}

static int check_pattern(const struct producer *producer, const char *action,
                         struct sb_pattern pattern)
{
    const struct rules *rules = producer->all->rules;
    int r = check_group(producer, rules_apply(rules, pattern).of_group, action, pattern);
    for (size_t i = 0; r == 0 && i < rules_count(rules); i++) {
        const struct rule *rule = rules_at(rules, i);
        if (rule->writers_group != UNSET && sb_pattern_covers(pattern, rule_pattern(rule)))
            r = check_group(producer, rule, action, pattern);
    }
    return r;
}

static int check_type(const struct producer *producer, const struct rule *rule,
                      const snapbus_slot *asked)
{
    const char *type = sb_slot_type(asked);
    if (!rule || !type || strcmp(type, rule->type) == 0)
        return 0;
    sb_error_format(0, "the rule [keys %s] gives '%s' the type %.80s, not %.80s", rule->text,
                    sb_slot_key(asked).text, rule->type, type);
    return log_refusal(producer, -EPROTOTYPE);
}

int rights_check_put(const struct producer *producer, struct numbered_slot *numbered)
{
    const snapbus_slot *asked = decoder_asked_slot(numbered);
    struct ruling ruling = rules_apply(producer->all->rules, sb_slot_key(asked));
    int r = check_group(producer, ruling.of_group, "put", sb_slot_key(asked));
    if (r < 0)
        return r;
    r = check_type(producer, ruling.of_type, asked);
    if (r < 0)
        return r;
    return decoder_overrule(numbered, ruling.of_type ? ruling.of_type->type : NULL, ruling.options);
}

void rights_explain_size(const struct producer *producer, const struct numbered_slot *numbered)
{
    const struct rule *rule =
        rules_apply(producer->all->rules, sb_slot_key(numbered->slot)).of_type;
    if (!rule)
        return;
    sb_error_format(0, "the rule [keys %s] gives the type %.80s, and %s", rule->text, rule->type,
                    snapbus_error());
    log_refusal(producer, 0);
}

int rights_check_delete(const struct producer *producer, struct sb_pattern pattern)
{
    return check_pattern(producer, "delete", pattern);
}

static int check_claims_of(const struct producer *producer, const struct holder *holder,
                           const char *action)
{
    int r = 0;
    for (const struct claim *claim = holder->claims; r == 0 && claim; claim = claim->next)
        r = check_pattern(producer, action, claim->pattern);
    return r;
}

int rights_check_claim(const struct producer *producer, const char *pattern, bool fences)
{
    struct sb_pattern parsed;
    if (sb_pattern_parse(pattern, &parsed) < 0)
        return -EBADMSG;
    int r = check_pattern(producer, "claim", parsed);
    if (!fences || (producer->rights.is_writer && !rules_count(producer->all->rules)))
        return r;
    const struct claims *claims = producer->all->claims;
    for (const struct holder *rival = claims->holders; r == 0 && rival; rival = rival->next)
        if (claims_overlap_own(claims, rival, parsed))
            r = check_claims_of(producer, rival, "fence the holder of");
    return r;
}

static bool may_hold(const struct producer *producer, const struct holder *holder)
{
    return !holder || check_claims_of(producer, holder, "hold") == 0;
}

static void expel(const struct producers *all, struct holder *holder)
{
    claims_expel(all->claims, holder, "a rule forbids its claim");
}

int rights_check_return(const struct producer *producer, struct holder *holder)
{
    if (may_hold(producer, holder))
        return 0;
    if (!holder->pid || holder->pid != producer->client->pid)
        return -EACCES;
    expel(producer->all, holder);
    claims_reap(producer->all->claims, false);
    return 0;
}

void rights_follow_rules(struct producers *all)
{
    all->claims->serial++;
    for (struct producer *producer = all->first; producer; producer = producer->next)
        if (!may_hold(producer, producer->claimant.holder))
            expel(all, producer->claimant.holder);
    claims_reap(all->claims, false);
    queues_heed_claims(all);
}
