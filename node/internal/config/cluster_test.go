package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClusterComesFromFlagsAndVariables(t *testing.T) {
	c, err := Load(map[string]string{"join": "a, rabbit@b,c:25683,[::1],[::2]:7,", "advertise": "a"},
		variables{"WARREN_SECRET_FILE": "secret", "WARREN_BOOTSTRAP_EXPECT": "3"}.get)
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b", "c:25683", "::1", "[::2]:7"}, c.Cluster.Join)
	require.EqualValues(t, 3, c.Cluster.Expect)
	require.Equal(t, "secret", c.Cluster.SecretFile)
	require.Equal(t, "a", c.Cluster.Advertise)
}

func TestRabbitMQsListOfNodesFormsACluster(t *testing.T) {
	const listed = "cluster_formation.classic_config.nodes.1 = rabbit@a\ncluster_formation.classic_config.nodes.2 = rabbit@b\n"
	c := mustLoad(t, listed+"cluster.secret_file = secret")
	require.Equal(t, []string{"a", "b"}, c.Cluster.Join)
	require.EqualValues(t, 2, c.Cluster.Expect)
	require.EqualValues(t, 3, mustLoad(t, listed+"cluster.secret_file = secret\n"+sizeHintKey+" = 3").Cluster.Expect)
	require.Equal(t, []string{sizeHintKey}, mustLoad(t, sizeHintKey+" = 3").Ignored)

	_, err := load(t, listed)
	require.ErrorContains(t, err, "--secret-file")
}

func TestBadClusterSettingsAreRefused(t *testing.T) {
	for line, reason := range map[string]string{
		"cluster.join = a,b:port":      "want hosts separated by commas",
		"cluster.advertise = 0.0.0.0":  "another node can dial",
		"cluster.bootstrap_expect = 0": "from 1 to 64",
		"cluster.gossip_port = 25672":  "must differ",
	} {
		_, err := load(t, "cluster.secret_file = secret\n"+line)
		require.ErrorContains(t, err, reason)
	}
}
