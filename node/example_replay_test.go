package node_test

import (
	"context"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
	streamamqp "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"github.com/warrenmq/warren/node"
)

// Reading a stream takes nothing out of it, so it can be read again, from any offset and in either protocol.
func Example_replay() {
	broker := must(node.Start(context.Background(), node.Options{}))
	defer broker.Close()
	connection := must(amqp.Dial(broker.URL()))
	defer connection.Close()
	channel := must(connection.Channel())

	must(channel.QueueDeclare("harvest", true, false, false, false, amqp.Table{"x-queue-type": "stream", "x-max-age": "7D"}))
	for _, crop := range []string{"carrots", "clover", "parsley"} {
		check(channel.Publish("", "harvest", false, false, amqp.Publishing{Body: []byte(crop)}))
	}

	// From the start, over AMQP 0-9-1. A stream's consumer needs a prefetch, and acks to get more.
	check(channel.Qos(100, 0, false))
	deliveries := must(channel.Consume("harvest", "", false, false, false, false, amqp.Table{"x-stream-offset": "first"}))
	for range 3 {
		delivery := <-deliveries
		fmt.Println(delivery.Headers["x-stream-offset"], string(delivery.Body))
		check(delivery.Ack(false))
	}

	// Again from offset 1, over the stream protocol.
	environment := must(stream.NewEnvironment(stream.NewEnvironmentOptions().SetUri(broker.StreamURL())))
	defer environment.Close()
	again := make(chan string, 2)
	must(environment.NewConsumer("harvest", func(_ stream.ConsumerContext, message *streamamqp.Message) {
		again <- string(message.GetData())
	}, stream.NewConsumerOptions().SetOffset(stream.OffsetSpecification{}.Offset(1))))
	fmt.Println("again:", <-again, <-again)

	// Output:
	// 0 carrots
	// 1 clover
	// 2 parsley
	// again: clover parsley
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
