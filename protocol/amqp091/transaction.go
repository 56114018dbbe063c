package amqp091

import (
	"github.com/warrenmq/warren/protocol"
	"github.com/warrenmq/warren/protocol/wire091"
	"github.com/warrenmq/warren/storage/queue"
)

// maxTransactionBytes is how much an open transaction may hold, beyond one message of the largest size.
// A small node allows less.
const maxTransactionBytes = 256 << 20

var errNotTransactional = protocol.PreconditionFailed.Errorf("channel is not transactional")

// transaction is what waits for a commit, beside the publisher's staged messages.
type transaction struct {
	returns     []byte
	settlements []pendingSettlement
	// last is the previous commit, until the reader has seen it through.
	last *commit
}

// commit is a commit under way. The connection's mutex guards it until done is closed.
type commit struct {
	waiting int
	refused bool
	done    chan struct{}
}

type pendingSettlement struct {
	tag     uint64
	outcome queue.Outcome
}

func (tx *transaction) add(tag uint64, delivery *unacked, outcome queue.Outcome) {
	if !delivery.pending {
		delivery.pending = true
		tx.settlements = append(tx.settlements, pendingSettlement{tag, outcome})
	}
}

func (ch *channel) selectTransactions() error {
	if ch.confirms != nil {
		return protocol.PreconditionFailed.Errorf("cannot switch from confirm to tx mode")
	}
	if ch.transaction == nil {
		ch.connection.mutex.Lock()
		defer ch.connection.mutex.Unlock()
		ch.transaction = new(transaction)
	}
	return nil
}

func (ch *channel) checkTransactionSize() error {
	_, size := ch.publisher.Staged()
	if limit := min(maxTransactionBytes, 2*ch.connection.socket.Budget()) + ch.connection.server.MaxMessageSize; size+len(ch.transaction.returns) > limit {
		return protocol.PreconditionFailed.Errorf("the transaction holds more than %d bytes: commit more often", limit)
	}
	return nil
}

// commit is answered once the queues have confirmed the messages. The reader
// does not wait for that, so commits on many channels share a sync.
func (ch *channel) commit() error {
	c, tx := ch.connection, ch.transaction
	if tx == nil {
		return errNotTransactional
	}
	// The settlements count as one more message to wait for.
	state := &commit{waiting: 1, done: make(chan struct{})}
	report := func(numbers queue.Span, accepted bool) { ch.reportCommit(state, numbers.Len(), accepted) }

	c.mutex.Lock()
	if len(tx.returns) > 0 {
		c.reply(func(b []byte) []byte { return append(b, tx.returns...) })
		c.noteCongestion()
	}
	for _, pending := range tx.settlements {
		ch.take(pending.tag, pending.outcome)
	}
	c.mutex.Unlock()
	*tx = transaction{last: state}
	if ch.publisher != nil {
		count, _ := ch.publisher.Staged()
		state.waiting += count
		ch.publisher.Flush(0, report)
	}
	ch.tellQueues()
	ch.reportCommit(state, 1, true)
	return nil
}

func (ch *channel) reportCommit(state *commit, count int, accepted bool) {
	c := ch.connection
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if state.waiting, state.refused = state.waiting-count, state.refused || !accepted; state.waiting > 0 {
		return
	}
	close(state.done)
	if state.refused {
		c.socket.Post(ch.awaitCommit)
	} else if !ch.closed {
		c.sendLocked(ch.number, &wire091.TxCommitOK{})
	}
}

// awaitCommit sees the last commit through, which keeps the replies in order
// when a client sends more before it is answered. It fails if the connection
// is to end first: a queue with no leader may never answer.
func (ch *channel) awaitCommit() error {
	last := ch.transaction.last
	if last == nil {
		return nil
	}
	select {
	case <-last.done:
	default:
		if err := ch.connection.socket.Await(last.done); err != nil {
			return err
		}
	}
	if ch.transaction.last = nil; last.refused {
		ch.refuse(wire091.IDOf(&wire091.TxCommit{}), &protocol.Error{Code: protocol.PreconditionFailed, Reason: "partial tx completion"})
	}
	return nil
}

func (ch *channel) rollback() error {
	if ch.transaction == nil {
		return errNotTransactional
	}
	if ch.publisher != nil {
		ch.publisher.Discard()
	}
	ch.connection.mutex.Lock()
	defer ch.connection.mutex.Unlock()
	for _, pending := range ch.transaction.settlements {
		if delivery := ch.unacked.Get(pending.tag); delivery != nil {
			delivery.pending = false
		}
	}
	*ch.transaction = transaction{}
	return nil
}
