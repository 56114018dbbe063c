package apitest

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func policy(priority int, definition object) object {
	return object{"pattern": "^q", "apply-to": "queues", "priority": priority, "definition": definition}
}

func onBothTypes(t *testing.T, test func(t *testing.T, c client, queueType string)) {
	t.Parallel()
	for _, queueType := range []string{"classic", "quorum"} {
		t.Run(queueType, func(t *testing.T) { test(t, connect(t), queueType) })
	}
}

func TestPolicyTrimsALiveQueue(t *testing.T) {
	onBothTypes(t, func(t *testing.T, c client, queueType string) {
		c.declare("dead", nil)
		c.declare("q", object{"x-queue-type": queueType})
		c.publish("q", "1", "2", "3")
		c.put("policies/$V/cap", policy(0, object{"max-length": 1, "dead-letter-exchange": "", "dead-letter-routing-key": "dead"}))
		if onRabbitMQ() && queueType == "quorum" {
			t.Skip("deliberate difference: RabbitMQ trims a quorum queue at its next publish")
		}
		c.await("queues/$V/dead", "messages", 2)
		require.Equal(t, []any{"1", "2"}, c.drain("dead"))

		c.must("DELETE", "policies/$V/cap", nil)
		c.await("queues/$V/q", "policy", nil)
		c.publish("q", "4")
		require.Equal(t, []any{"3", "4"}, c.drain("q"))
	})
}

func TestPolicyPrecedence(t *testing.T) {
	onBothTypes(t, func(t *testing.T, c client, queueType string) {
		c.declare("q", object{"x-queue-type": queueType, "x-max-length": 3})
		kept := func() int {
			c.publish("q", "1", "2", "3", "4", "5")
			return len(c.drain("q"))
		}
		c.put("policies/$V/low", policy(1, object{"max-length": 1, "expires": 600000}))
		c.put("policies/$V/high", policy(2, object{"max-length": 4, "message-ttl": 600000}))
		c.await("queues/$V/q", "policy", "high")
		require.Equal(t, 3, kept(), "only the highest policy counts, and the argument is lower")

		c.put("operator-policies/$V/cap", policy(0, object{"max-length": 2, "message-ttl": 900000}))
		c.await("queues/$V/q", "operator_policy", "cap")
		require.Equal(t, object{"max-length": 2.0, "message-ttl": 600000.0}, c.get("queues/$V/q").at("effective_policy_definition"))
		require.Equal(t, 2, kept())
	})
}

func TestPolicyGivesALiveExchangeAnAlternate(t *testing.T) {
	c := connect(t)
	c.declare("q", nil)
	c.put("exchanges/$V/x", object{"type": "direct"})
	c.must("POST", "bindings/$V/e/amq.fanout/q/q", object{})
	c.put("policies/$V/spare", object{"pattern": "^x$", "apply-to": "exchanges", "definition": object{"alternate-exchange": "amq.fanout"}})
	c.await("exchanges/$V/x", "policy", "spare")
	c.must("POST", "exchanges/$V/x/publish", text("nowhere", "stray"))
	require.Equal(t, []any{"stray"}, c.drain("q"))
}

func TestBadPoliciesAreRefused(t *testing.T) {
	c := connect(t)
	for _, definition := range []object{{}, {"max-size": 1}, {"max-length": "many"}} {
		require.Regexp(t, "^Validation failed", c.expect(http.StatusBadRequest, "PUT", "policies/$V/p", policy(0, definition)).at("reason"))
	}
	c.expect(http.StatusBadRequest, "PUT", "operator-policies/$V/p", policy(0, object{"dead-letter-exchange": "x"}))
	require.Empty(t, c.get("policies/$V").value)
}
